"""Taking a fitted prior elsewhere: to a file, or to a database."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from shrinkwise.common.files import PathLike
from shrinkwise.empirical.prior import Prior
from shrinkwise.selection.signs import Spikes

if TYPE_CHECKING:
    from shrinkwise.tables.sql.statement import Statement


class Deployment:
    """The methods of a fit that need its prior and none of its rows."""

    prior: Prior
    findings: tuple[str, ...]
    spikes: Spikes
    predict: Callable[..., Any]

    def save(self, path: PathLike) -> None:
        """Write the prior, and none of the rows, as JSON. `shrinkwise.load` reads it.

        With it go the spike priors behind `signs`: for the usual null of estimates, and for any that was asked about.
        """
        from shrinkwise.api.saving import save

        if self.spikes.fitted is not None and self.prior.like.kind == "estimates":
            self.spikes.at(self.prior, 0.0)
        save(self.prior, self.findings, list(self.spikes.known.values()), path)

    def to_sql(
        self,
        *,
        dialect: str = "postgres",
        score: bool = False,
        by: str | Sequence[str] | None = None,
        covariates: Mapping[str, str] | None = None,
        **columns: Any,
    ) -> "Statement":
        """A SQL expression for the column `shrunk`, or with `score` for the `shrunk_score` of ratings.

        The result is a string. Its `largest_error` holds over the inputs that its `checked` describes.

        dialect: "postgres", "duckdb" or "sqlite".
        columns: the table's name for each argument of the observations, where it differs, or a number for all rows.
            Estimates also take `low`, `high` and `level`; ratings, `stars` and `prior_votes`.
        by, covariates: the table's names for these, where they differ from the fitted ones.

        >>> f"SELECT *, {fit.to_sql(successes='hits', trials='at_bats')} AS shrunk FROM batting"
        """
        from shrinkwise.tables.sql.statement import statement

        return statement(
            self.prior, self.predict, columns, by=by, covariates=covariates or {}, dialect=dialect, score=score
        )
