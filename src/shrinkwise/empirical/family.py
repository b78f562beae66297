"""What a family of priors must do."""

from abc import ABC, abstractmethod
from typing import ClassVar

from shrinkwise.empirical.finite import Problem
from shrinkwise.empirical.mixing import MixingDistribution
from shrinkwise.observations.measured import Measured


class Family(ABC):
    """A way to learn a prior from cells. It knows nothing of the kind of data, of groups or of covariates."""

    name: ClassVar[str]
    averages: ClassVar[bool] = False
    """Whether the family allows for doubt about what it learns. If so, effects are shrunk and groups borrow."""

    @abstractmethod
    def fit(self, problem: Problem, size_trend: bool | None) -> MixingDistribution:
        """The prior. A `size_trend` of None leaves the choice to the family."""

    def suited(self, schema: Measured, *, covariates: bool) -> "Family":
        """The family with its options checked against this kind of data, and put on the scale of the fit."""
        return self

    def cell_coarseness(self, rows: float) -> float:
        """The width of the bins for a table of this many rows, relative to the usual; 0 for no binning."""
        return 0.0 if rows <= 1500 else 1.0
