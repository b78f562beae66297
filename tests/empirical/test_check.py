import numpy as np
import pytest
from made_up import KINDS, made_up, observed

import shrinkwise as sw


@pytest.mark.parametrize("kind", KINDS)
def test_the_default_passes_where_one_component_fails(kind):
    observations = observed(kind, made_up(kind, 6000, effects=0))
    assert sw.shrink(observations).check()
    assert not sw.shrink(observations, "conjugate").check()


def test_a_wrong_shape_fails_overall_and_a_missed_trend_by_size():
    rng = np.random.default_rng(0)
    se = rng.lognormal(0, 0.4, 2000)
    modes = sw.shrink(sw.Estimates(rng.normal(rng.choice([-3, 3], 2000), se), se), "conjugate").check()
    assert "does not reproduce the data (all rows" in str(modes)
    trend = sw.shrink(sw.Estimates(rng.normal(np.log(se), np.hypot(se, 1)), se), "npmle").check()
    assert trend.bands[0].p_value > 0.01
    assert "(se 0.2" in trend.verdict


def test_a_right_model_seldom_fails():
    rng = np.random.default_rng(0)
    failed = [
        not sw.shrink(sw.Counts(rng.poisson(e * rng.gamma(2, 1, 300)), e), "conjugate").check()
        for e in rng.lognormal(size=(30, 300))
    ]
    assert sum(failed) <= 2  # 3 or more has a chance of 0.003 at the stated level


def test_truncated_counts_are_checked_as_truncated():
    rng = np.random.default_rng(0)
    events = rng.poisson(rng.gamma(2, 1, 3000))
    assert sw.shrink(sw.Counts(events[(events > 0) & (events < 7)], within=(1, 6)), "conjugate").check()
