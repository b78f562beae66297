"""What every loss offers, and the numerical route that serves any loss at all."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from shrinkwise.common.arrays import Array, ArrayLike, refuse
from shrinkwise.common.elementwise import Elementwise
from shrinkwise.common.errors import InputError
from shrinkwise.losses.belief import Belief, Rule
from shrinkwise.losses.search import Scan, candidates_for, lowest

_FILLED = 96  # the most candidates that are added where the expected loss is not convex


class Loss(ABC):
    """The cost of taking `action` when theta is `truth`. A subclass overrides what it knows in closed form."""

    @abstractmethod
    def __call__(self, truth: ArrayLike, action: ArrayLike) -> Array: ...

    def expected(self, belief: Belief, action: ArrayLike) -> Array:
        """The posterior expected loss of actions that broadcast against the units."""
        return belief.expect_given(self, action)

    def best(self, belief: Belief) -> Array:
        """Each unit's Bayes action. The loss need be neither convex nor continuous."""
        count = candidates_for(len(belief))

        def search(rule: Rule) -> Array:
            curves = partial(rule.prepared().average, self)
            scan = Scan.of(curves, rule.landmarks(count)).filled(curves, rule.detail, max(count, _FILLED))
            return lowest(curves, scan, outward=True)

        actions = belief.map_rules(search)
        refuse(
            np.isnan(actions),
            "No action is best",
            lambda _: "the expected loss is infinite, undefined, or falls without end",
            "Is 'loss' a gain instead of a cost, or does it grow faster than the posterior's tails fall?",
        )
        return actions

    def best_of(self, belief: Belief, actions: Iterable[Any]) -> Array:
        """Each unit's best among `actions`; of equally good ones, the first."""
        listed = list(actions)
        if not listed:
            raise InputError("'actions' is empty. List the actions to choose from, or leave it out.")
        choices = np.fromiter(listed, object, len(listed))
        if all(np.isscalar(action) for action in listed) and len({isinstance(action, str) for action in listed}) == 1:
            choices = np.array(listed)
        return choices[np.argmin([self.expected(belief, action) for action in listed], axis=0)]


class FunctionLoss(Loss):
    """A user's `function(truth, action)`. Actions may be numbers, or names such as "ship" and "wait"."""

    def __init__(self, function: Callable[[Any, Any], Any]) -> None:
        self.function, self._on_numbers = function, Elementwise(function, "loss")

    def __call__(self, truth: ArrayLike, action: ArrayLike) -> Array:
        return self._on_numbers(truth, action)

    def expected(self, belief: Belief, action: ArrayLike) -> Array:
        actions = np.asarray(action)
        if actions.dtype.kind in "biuf":
            return super().expected(belief, actions)
        total = np.zeros(len(belief))
        for name in dict.fromkeys(actions.ravel().tolist()):
            total = np.where(actions == name, self._of_named(belief, name), total)
        return total

    def _of_named(self, belief: Belief, name: Any) -> Array:
        cost = Elementwise(lambda truth: self.function(truth, name), "loss")
        return belief.expect_given(lambda truth, _: cost(truth), np.nan)


LossLike: TypeAlias = Loss | Callable[[Any, Any], Any]


def as_loss(loss: LossLike) -> Loss:
    """One of `sw.losses`, or a function `f(truth, action)`, as a `Loss`."""
    if isinstance(loss, Loss):
        return loss
    if isinstance(loss, type) or not callable(loss):
        raise InputError(
            f"'loss' should be a loss such as sw.losses.Squared(), or a function f(truth, action), not {loss!r}."
        )
    return FunctionLoss(loss)
