import numpy as np
import polars as pl
import pytest

import shrinkwise as sw

VALUES = np.array([1.0, -2, 0.5, 4, 3, -1])


@pytest.mark.parametrize("se", [0.5, 10])
def test_equal_errors_give_the_classical_rule(se):
    for toward, centre, used in (("mean", VALUES.mean(), 3), ("zero", 0, 2), (1.5, 1.5, 2)):
        kept = 1 - (len(VALUES) - used) * se**2 / ((VALUES - centre) ** 2).sum()
        for positive, factor in ((False, kept), (True, max(kept, 0))):
            found = sw.james_stein(VALUES, se, toward=toward, positive_part=positive)
            np.testing.assert_allclose(found, centre + factor * (VALUES - centre))


def test_the_1970_batters(data):
    table = pl.read_csv(data / "baseball_1970.csv")
    seen, later = (np.sqrt(45) * np.arcsin(2 * p.to_numpy() - 1) for p in (table["hits"] / 45, table["rest_avg"]))
    assert ((seen - later) ** 2).sum() == pytest.approx(17.6, abs=0.05)
    assert ((sw.james_stein(seen, 1) - later) ** 2).sum() == pytest.approx(5.0, abs=0.05)


def test_unequal_errors_come_close_to_the_bayes_rule():
    rng = np.random.default_rng(0)
    se = np.exp(rng.normal(0, 0.7, 20_000))
    value = rng.normal(3, np.hypot(2, se))
    assert np.abs(sw.james_stein(value, se) - (3 + (value - 3) * 4 / (4 + se**2))).mean() < 0.02


def test_units_and_order_do_not_matter():
    se = np.linspace(0.5, 3, 6)
    np.testing.assert_allclose(
        sw.james_stein(VALUES[::-1] * 1e-8, se[::-1] * 1e-8)[::-1] * 1e8, sw.james_stein(VALUES, se)
    )


def test_exact_and_missing_rows_leave_the_others_alone():
    found = sw.james_stein([*VALUES, 50, np.nan, 9], [1] * 6 + [0, 1, np.inf])
    np.testing.assert_allclose(found, [*sw.james_stein(VALUES, 1), 50, VALUES.mean(), VALUES.mean()])


@pytest.mark.parametrize("values", [[1], [1, 5, 9], [2] * 10, []])
def test_few_or_equal_rows_stay(values):
    np.testing.assert_allclose(sw.james_stein(values, 1), values)


def test_an_unknown_centre_is_refused():
    with pytest.raises(sw.InputError, match="toward"):
        sw.james_stein(VALUES, 1, toward="median")
