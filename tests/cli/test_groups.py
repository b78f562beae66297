"""--group and --summary."""

import numpy as np
import polars as pl
from made_up import made_up
from polars.testing import assert_frame_equal

import shrinkwise as sw


def test_groups_and_their_summary_are_those_of_the_library(run, tmp_path):
    (frame := made_up("proportions", 400)).write_csv(tmp_path / "table.csv")
    options = "--group", "team", "--group", "team:tier", "--covariate", "age", "--summary", tmp_path / "summary.csv"
    found = run("proportions", tmp_path / "table.csv", *options).frame
    fit = sw.shrink(
        sw.Proportions("successes", "trials"), data=frame, groups=["team", ("team", "tier")], covariates="age"
    )
    np.testing.assert_allclose(found["shrunk"], fit.posterior.mean(), rtol=1e-4)
    numbers = ["term", "estimate", "sd", "low", "high"]
    assert_frame_equal(pl.read_csv(tmp_path / "summary.csv")[numbers], fit.summary()[numbers], check_exact=False)


def test_a_misspelt_group_gets_the_nearest_name(run, tmp_path):
    made_up("proportions", 50).write_csv(tmp_path / "table.csv")
    result = run("proportions", tmp_path / "table.csv", "--group", "taem")
    assert result.code != 0
    assert "'team'" in result.err
