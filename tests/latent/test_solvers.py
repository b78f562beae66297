"""The sparse solvers against dense linear algebra."""

import numpy as np
import pytest

from shrinkwise.latent.solvers import Direct, Iterative
from shrinkwise.latent.terms import Design, LabelTerm

ROWS, DRAWS = 400, 4000
DESIGNS = ["one factor", "nested", "crossed", "nested and crossed"]


def problem(name, solver):
    """The solver, and the covariance that it stands for."""
    rng = np.random.default_rng(0)
    fine, across, third = (rng.permutation(ROWS) % count for count in (60, 25, 7))
    factors = {
        "one factor": [fine],
        "nested": [fine // 12, fine, fine // 4],
        "crossed": [across, fine, third],
        "nested and crossed": [fine // 12, across, fine],
    }[name]
    terms = [LabelTerm(str(at), list(range(codes.max() + 1)), codes) for at, codes in enumerate(factors)]
    fixed, weights = np.vstack([np.ones(ROWS), rng.normal(size=ROWS)]), rng.lognormal(size=ROWS)
    variances = rng.lognormal(-1, 1, sum(map(len, terms)))
    matrix = np.hstack([fixed.T, *(np.eye(len(term))[term.codes] for term in terms)])
    covariance = np.linalg.inv(matrix.T * weights @ matrix + np.diag([0, 0.1, *(1 / variances)]))
    return solver(Design(fixed, terms), weights, np.diag([0, 0.1]), variances), covariance


@pytest.mark.parametrize(("solver", "tolerance"), [(Direct, 1e-7), (Iterative, 2e-3)])
@pytest.mark.parametrize("name", DESIGNS)
def test_solutions(name, solver, tolerance):
    solver, covariance = problem(name, solver)
    right = np.random.default_rng(1).normal(size=(len(covariance), 3))
    assert np.abs(solver.solve(right) - covariance @ right).max() < tolerance * np.abs(covariance @ right).max()


@pytest.mark.parametrize(("solver", "tolerance"), [(Direct, 1e-7), (Iterative, 5 * np.sqrt(2 / DRAWS))])
@pytest.mark.parametrize("name", DESIGNS)
def test_marginal_variances(name, solver, tolerance):
    solver, covariance = problem(name, solver)
    found = (solver.root(DRAWS) ** 2).sum(axis=1) + solver.tree_variances[0]
    np.testing.assert_allclose(found, covariance.diagonal(), rtol=tolerance)


@pytest.mark.parametrize("solver", [Direct, Iterative])
@pytest.mark.parametrize("name", DESIGNS)
def test_joint_draws(name, solver):
    solver, covariance = problem(name, solver)
    sds = np.sqrt(covariance.diagonal())
    found = np.cov(solver.draw(DRAWS, np.random.default_rng(2)))
    assert np.abs((found - covariance) / np.outer(sds, sds)).max() < 5 * np.sqrt(2 / DRAWS)


@pytest.mark.parametrize("name", DESIGNS)
def test_marginal_variances_of_a_large_design_from_draws(name, monkeypatch):
    for limit in ("_MOST_EXACT", "_FEWEST_DRAWN"):
        monkeypatch.setattr(f"shrinkwise.latent.solvers.{limit}", 0)
    test_marginal_variances(name, Direct, 5 * np.sqrt(2 / DRAWS))
