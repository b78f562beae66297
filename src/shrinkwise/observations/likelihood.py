"""Any model with one parameter, given by its log likelihood."""

from collections.abc import Callable, Hashable, Iterable
from numbers import Real
from typing import Any

import numpy as np

from shrinkwise.common.arrays import ArrayLike
from shrinkwise.common.elementwise import Elementwise
from shrinkwise.common.errors import InputError
from shrinkwise.distributions.modes import check_support
from shrinkwise.observations.measured import Observations


class Likelihood(Observations):
    """One unit whose data have the log probability `log_likelihood(theta)`, up to a constant.

    `support` is an interval as a tuple (low, high), whose ends may be infinite, or a set or list of hypotheses.
    A list of two finite numbers could be either, and is read as the prior suggests.
    `fisher_information(theta)` makes Jeffreys' prior available. `search` adds points at which to look for humps.
    """

    log_likelihood: Callable[[Any], Any]
    interval: tuple[float, float] | None
    hypotheses: tuple[Hashable, ...] | None
    fisher_information: Callable[[Any], Any] | None
    search: ArrayLike | None

    def __init__(
        self,
        log_likelihood: Callable[[Any], Any],
        support: Iterable[Any] = (-np.inf, np.inf),
        *,
        fisher_information: Callable[[Any], Any] | None = None,
        search: ArrayLike | None = None,
    ) -> None:
        Elementwise(log_likelihood, "log_likelihood")
        interval, hypotheses = _read_support(support)
        self._set(log_likelihood=log_likelihood, interval=interval, hypotheses=hypotheses)
        self._set(fisher_information=fisher_information, search=search)

    def __len__(self) -> int:
        return 1

    def __repr__(self) -> str:
        return f"Likelihood on {self.interval or list(self.hypotheses or ())}"


def _read_support(support: Iterable[Any]) -> tuple[tuple[float, float] | None, tuple[Hashable, ...] | None]:
    """The support as an interval and as hypotheses. Each is None if it cannot be meant."""
    if isinstance(support, str) or not isinstance(support, Iterable):
        raise InputError(f"'support' must be a tuple (low, high), or a set or list of hypotheses, not {support!r}.")
    is_set = isinstance(support, set | frozenset)
    values = [value.item() if isinstance(value, np.generic) else value for value in support]
    could_be_ends = len(values) == 2 and not is_set and all(isinstance(value, Real | None) for value in values)
    if could_be_ends and (isinstance(support, tuple) or None in values or np.isinf(values).any()):
        return check_support(values), None
    if not values or len(set(values)) < len(values):
        raise InputError("'support' must list one hypothesis or more, each of them once.")
    if is_set:  # in an order that is the same in every run
        values.sort(key=lambda value: (0, value, "") if isinstance(value, Real) else (1, 0, str(value)))
    return check_support(values) if could_be_ends and values[0] < values[1] else None, tuple(values)
