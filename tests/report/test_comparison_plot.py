import numpy as np
from matplotlib.figure import Figure

import shrinkwise as sw

PAIRS = np.random.default_rng(0).multivariate_normal([5, 0.1], [[2, 1], [1, 3]], 20)


def drawn(comparison):
    figure = Figure()
    ax = comparison.plot(figure.subplots())
    figure.draw_without_rendering()
    return ax


def test_each_interval_is_drawn_and_the_schools_differ_in_more_than_colour():
    comparison = sw.compare(PAIRS, "correlation", simulations=5)
    ax = drawn(comparison)
    assert [tuple(line.get_xdata()) for line in ax.lines[:-1]] == list(comparison.values())
    assert ax.lines[0].get_marker() != ax.lines[1].get_marker()
    assert sum("too high" in text.get_text() for text in ax.texts) == 5


def test_an_unbounded_interval_runs_to_the_edges():
    ax = drawn(sw.compare(PAIRS - [0, PAIRS[:, 1].mean() - 0.3], "ratio"))
    assert tuple(ax.lines[0].get_xdata()) == ax.get_xlim()
    assert [text.get_text() for text in ax.texts[:2]] == ["unbounded"] * 2


def test_a_point_interval_gets_an_axis_around_it():
    low, high = drawn(sw.compare([2] * 5, "mean")).get_xlim()
    assert low < 2 < high
