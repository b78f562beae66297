"""`shrinkwise estimates`."""

from typing import TYPE_CHECKING, Annotated

import typer

from shrinkwise.cli.columns import Columns, Units, at_most_one, column
from shrinkwise.cli.job import Job
from shrinkwise.cli.shrinking import run
from shrinkwise.common.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from shrinkwise.io.table import SavedTable

USUAL_LEVEL = 0.95


def estimates(
    job: Job,
    value: Annotated[str | None, column("Each row's estimate.")] = None,
    se: Annotated[str | None, column("Its standard error.")] = None,
    low: Annotated[str | None, column("In place of --se: its lower confidence limit.")] = None,
    high: Annotated[str | None, column("And its upper limit.")] = None,
    limits_level: Annotated[float | None, column("The level of those limits, if not 0.95.", "L")] = None,
    log: Annotated[
        bool | None,
        typer.Option(help="Shrink ratios as logs. By default the limits tell.", rich_help_panel="Columns"),
    ] = None,
    df: Annotated[str | None, column("Degrees of freedom: a column, or one number for all rows.")] = None,
    z: Annotated[str | None, column("In place of all these: z-values.")] = None,
    t: Annotated[str | None, column("Or t-values, with --df.")] = None,
    p: Annotated[str | None, column("Or two-sided p-values, negative for negative effects.")] = None,
    sign: Annotated[str | None, column("With --p: take the signs from this column.")] = None,
) -> None:
    """Estimates with standard errors or limits, or z-values: effects, lifts, genes."""
    at_most_one(value=value, z=z, t=t, p=p)
    for option, setting in {"low": low, "high": high, "limits_level": limits_level, "log": log}.items():
        at_most_one(se=se, z=z, t=t, p=p, **{option: setting})
    at_most_one(z=z, p=p, df=df)
    if (t and not df) or (sign and not p):
        raise InputError("--t needs --df." if t and not df else "--sign goes with --p.")

    def read(table: "SavedTable") -> Units:
        columns = Columns(table, value=value, se=se, low=low, high=high, z=z, t=t, p=p, sign=sign)
        freedom = _freedom(table, df) if df else None
        if p:
            return _from_p_values(columns)
        if t or z or (not columns.names and columns.prefers("z", over="value")):
            return _from_errors(columns, table.numbers(columns["t" if t else "z"]), _constant(table, 1), freedom)
        if low or high or limits_level or log is not None or columns.prefers("low", over="se"):
            return _from_limits(columns, USUAL_LEVEL if limits_level is None else limits_level, log, freedom)
        values, errors = _on_one_scale(columns, "value", "se")
        return _from_errors(columns, values, errors, freedom)

    run(job, read)


def _from_errors(columns: Columns, value: "pl.Series", se: "pl.Series", df: "pl.Series | None" = None) -> Units:
    from shrinkwise.observations.estimates import Estimates

    return Units(columns, columns.observe(Estimates, value=value, se=se, df=df))


def _from_limits(columns: Columns, level: float, log: bool | None, df: "pl.Series | None") -> Units:
    from shrinkwise.common.arrays import check_level
    from shrinkwise.observations.estimates import Estimates

    level = check_level(level, "--limits-level")
    value, low, high = _on_one_scale(columns, "value", "low", "high")
    observed = columns.observe(Estimates.from_limits, value=value, low=low, high=high, level=level, log=log, df=df)
    return Units(columns, observed)


def _from_p_values(columns: Columns) -> Units:
    from shrinkwise.io.p_values import z_from_p

    table = columns.table
    z, notes = z_from_p(table.numbers(columns["p"]), table.numbers(columns["sign"]) if columns.given("sign") else None)
    return Units(columns, _from_errors(columns, z, _constant(table, 1)).observations, notes)


def _on_one_scale(columns: Columns, *roles: str) -> list["pl.Series"]:
    """Beside 5%, an error of 0.5 could be in points or a fraction, and nothing in the file says which."""
    names = [columns[role] for role in roles]
    by_sign = {columns.table.is_percent(name): name for name in names}
    if len(by_sign) > 1:
        raise InputError(f"'{by_sign[True]}' has percent signs and '{by_sign[False]}' has none. Save them alike.")
    return [columns.table.numbers(name) for name in names]


def _freedom(table: "SavedTable", df: str) -> "pl.Series":
    is_number = df not in table.frame.columns and df.replace(".", "", 1).isdecimal()
    return _constant(table, float(df)).alias("--df") if is_number else table.numbers(df)


def _constant(table: "SavedTable", value: float) -> "pl.Series":
    import polars as pl

    return pl.repeat(value, len(table), eager=True).alias("")
