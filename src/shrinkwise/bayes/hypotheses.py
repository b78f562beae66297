"""Bayes' rule on a finite set of hypotheses."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from scipy import special

from shrinkwise.bayes.general_priors import as_kernel, chances, read_prior
from shrinkwise.common.arrays import Array, ArrayLike, Rows, Seed
from shrinkwise.common.elementwise import Elementwise
from shrinkwise.common.errors import InputError
from shrinkwise.common.wording import plural
from shrinkwise.distributions.mixture import Mixture
from shrinkwise.distributions.mixture_posterior import MixturePosterior, StoredMixture
from shrinkwise.distributions.normals import Normals
from shrinkwise.losses import ZeroOne
from shrinkwise.losses.loss import LossLike
from shrinkwise.observations.likelihood import Likelihood

_SHOWN = 10  # hypotheses


@dataclass(frozen=True, eq=False, repr=False)
class Hypotheses(MixturePosterior):
    """The posterior of one unit. Hypotheses that are names have no mean or quantiles, but can be decided on."""

    hypotheses: tuple[Hashable, ...]
    log_prior: Array
    log_likelihood: Array

    def __len__(self) -> int:
        return 1

    def __repr__(self) -> str:
        likeliest = sorted(self.probabilities.items(), key=lambda item: -item[1])
        lines = [f"  {name}: {chance:.4g}" for name, chance in likeliest[:_SHOWN]]
        if self.width > _SHOWN:
            lines.append(f"  and {plural(self.width - _SHOWN, 'other')}")
        return "\n".join(["Posterior chance of each hypothesis", *lines])

    def _repr_html_(self) -> None:
        return None  # a notebook then shows the text

    @cached_property
    def log_chances(self) -> Array:
        return special.log_softmax(self.log_prior + self.log_likelihood)

    @property
    def probabilities(self) -> dict[Hashable, float]:
        return dict(zip(self.hypotheses, np.exp(self.log_chances).tolist(), strict=True))

    def odds(self, hypothesis: Hashable, against: Hashable) -> float:
        """The posterior odds of one hypothesis against another."""
        return self._ratio(self.log_chances, hypothesis, against)

    def prior_odds(self, hypothesis: Hashable, against: Hashable) -> float:
        return self._ratio(self.log_prior, hypothesis, against)

    def bayes_factor(self, hypothesis: Hashable, against: Hashable) -> float:
        """The factor by which the data of this update multiplied the odds."""
        return self._ratio(self.log_likelihood, hypothesis, against)

    def _ratio(self, logs: Array, *pair: Hashable) -> float:
        if unknown := [name for name in pair if name not in self.hypotheses]:
            raise InputError(f"{unknown[0]!r} is not among the hypotheses, such as {self.hypotheses[0]!r}.")
        with np.errstate(all="ignore"):
            return float(np.exp(logs[self.hypotheses.index(pair[0])] - logs[self.hypotheses.index(pair[1])]))

    @cached_property
    def _values(self) -> Array:
        is_numeric = all(isinstance(hypothesis, Real) for hypothesis in self.hypotheses)
        return np.fromiter(self.hypotheses, float if is_numeric else object, self.width)

    @property
    def _is_named(self) -> bool:
        return self._values.dtype == object

    @property
    def width(self) -> int:
        return len(self.hypotheses)

    def mixture(self, rows: Rows) -> Mixture:
        if self._is_named:
            raise InputError("These hypotheses are not numbers. Use probabilities, odds, mode, expect or decide.")
        return Mixture(np.exp(self.log_chances)[:, None], Normals(self._values[:, None], np.zeros(1))).take(rows)

    def take(self, rows: Rows) -> MixturePosterior:
        return self if np.zeros(1)[rows].size == 1 else StoredMixture(self.mixture(rows))

    def mode(self) -> Array:
        return self._values[[self.log_chances.argmax()]]

    def sample(self, size: int, rng: Seed = None) -> Array:
        return np.random.default_rng(rng).choice(self._values, (size, 1), p=np.exp(self.log_chances))

    def expect_given(self, f: Callable[[Array, Array], Array], given: ArrayLike) -> Array:
        if not self._is_named:
            return super().expect_given(f, given)
        given, possible = np.atleast_1d(given), self.log_chances > -np.inf
        values = np.broadcast_to(f(self._values[possible, None], given.ravel()), (possible.sum(), given.size))
        return (np.exp(self.log_chances[possible]) @ values).reshape(given.shape)

    def decide(self, loss: LossLike, *, actions: Iterable[Any] | None = None) -> Array:
        """Among names, the actions are the hypotheses themselves unless others are given."""
        actions = self.hypotheses if actions is None and self._is_named else actions
        return super().decide(self._for_names(loss), actions=actions)

    def expected_loss(self, action: ArrayLike, loss: LossLike) -> Array:
        return super().expected_loss(action, self._for_names(loss))

    def _for_names(self, loss: LossLike) -> LossLike:
        return (lambda truth, action: truth != action) if self._is_named and isinstance(loss, ZeroOne) else loss


def is_about_hypotheses(likelihood: Likelihood, prior: Any) -> bool:
    """Whether the support, or else the prior, makes this a choice among finitely many values."""
    if likelihood.interval is None:
        return True
    if likelihood.hypotheses is not None and isinstance(prior, str) and prior == "flat":
        low, high = likelihood.hypotheses
        raise InputError(
            f"'support' is ambiguous. Write ({low}, {high}) for an interval, or {{{low}, {high}}} for two hypotheses."
        )
    if likelihood.hypotheses is not None:
        return isinstance(prior, Mapping | Hypotheses | list | tuple | np.ndarray)
    return isinstance(prior, Mapping | Hypotheses) and likelihood.interval == (-np.inf, np.inf)


def weigh_hypotheses(likelihood: Likelihood, prior: Any) -> Hypotheses:
    names = likelihood.hypotheses or (prior.hypotheses if isinstance(prior, Hypotheses) else tuple(prior))
    each = Elementwise(likelihood.log_likelihood, "log_likelihood")
    with np.errstate(divide="ignore"):
        log_prior = _log_prior(names, prior)
        log_likelihood = np.array([each.one(name) for name in names], float)
    if (bad := ~(log_likelihood < np.inf)).any():
        raise InputError(f"'log_likelihood' is undefined or infinite for the hypothesis {names[bad.argmax()]!r}.")
    if (log_prior + log_likelihood).max() == -np.inf:
        raise InputError("There is no posterior: the data are impossible under every hypothesis that the prior allows.")
    return Hypotheses(names, log_prior, log_likelihood)


def _log_prior(names: tuple[Hashable, ...], prior: Any) -> Array:
    if isinstance(prior, str):
        if prior != "flat":
            raise InputError(
                'Jeffreys\' prior needs a continuous parameter. For hypotheses give their odds, or "flat".'
            )
        return np.zeros(len(names))
    if isinstance(prior, Mapping | Hypotheses):
        known = tuple(prior.hypotheses if isinstance(prior, Hypotheses) else prior)
        if strays := set(names).symmetric_difference(known):
            raise InputError(f"'prior' and 'support' must name the same hypotheses, but only one has {strays.pop()!r}.")
        logs = prior.log_chances if isinstance(prior, Hypotheses) else _log_prior(known, list(prior.values()))
        by_name = dict(zip(known, logs, strict=True))
        return np.array([by_name[name] for name in names])
    if isinstance(prior, list | tuple | np.ndarray):
        return np.log(chances(prior, len(names), "prior"))
    kernel = as_kernel(read_prior(prior))
    if len(kernel) != 1 or not all(isinstance(name, Real) for name in names):
        raise InputError("For these hypotheses 'prior' should be a dict that gives the odds of each.")
    values = np.array(names, float)
    if not kernel.terms:
        masses = dict(zip(kernel.points[:, 0], kernel.log_masses[:, 0], strict=True))
        return np.array([masses.get(value, -np.inf) for value in values])
    with np.errstate(all="ignore"):
        inside = (values >= kernel.low) & (values <= kernel.high)
        return np.where(inside, kernel.log_height(values, np.zeros(len(values), int)), -np.inf)
