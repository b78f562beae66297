"""All that a loss knows of a posterior."""

from collections.abc import Callable
from typing import Protocol

from shrinkwise.common.arrays import Array, ArrayLike


class Rule(Protocol):
    """The posteriors of a block of units, held ready for a search. `units` says which one each argument is for."""

    @property
    def points(self) -> Array:
        """Where the point masses are: shape (points, units)."""

    @property
    def detail(self) -> Array:
        """A spacing that resolves each unit's narrowest hump that matters. Infinite if there are only point masses."""

    def cdf(self, t: Array, units: Array) -> Array: ...
    def sf(self, t: Array, units: Array) -> Array: ...

    def average(self, f: Callable[[Array, Array], Array], units: Array, given: Array) -> Array:
        """E f(theta, given[i]) for the unit units[i]. Not finite where it does not exist."""

    def prepared(self) -> "Rule":
        """The same, after some work that makes many averages cheaper."""

    def landmarks(self, count: int) -> Array:
        """About `count` points for each unit, which visit every hump and point mass that matters."""

    def best_window(self, reach: float, search: Callable[["Rule"], Array]) -> Array:
        """The centre of each unit's most probable window. `search` finds it for the units that have no shortcut."""


class Belief(Protocol):
    """One distribution for each unit. The methods are those of `Posterior`."""

    @property
    def cost(self) -> int: ...
    def __len__(self) -> int: ...
    def mean(self) -> Array: ...
    def sd(self) -> Array: ...
    def mode(self) -> Array: ...
    def cdf(self, t: ArrayLike) -> Array: ...
    def sf(self, t: ArrayLike) -> Array: ...
    def quantile(self, q: ArrayLike) -> Array: ...
    def excess(self, t: ArrayLike) -> Array: ...
    def log_mgf(self, s: float) -> Array: ...
    def expect_given(self, f: Callable[[Array, Array], Array], given: ArrayLike) -> Array: ...
    def map_rules(self, work: Callable[[Rule], Array]) -> Array: ...
