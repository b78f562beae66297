import numpy as np
import pytest

from shrinkwise.distributions.betas import Betas
from shrinkwise.distributions.gammas import Gammas
from shrinkwise.distributions.mixture import Mixture
from shrinkwise.distributions.mixture_block import MixtureBlock
from shrinkwise.distributions.normals import LogNormals, Normals
from shrinkwise.distributions.single_peak import balanced_centres
from shrinkwise.losses.standard import Windows

UNITS = 600


def random_mixtures(family, units=UNITS, seed=0):
    """From one hump to several, with shoulders and flat tops between."""
    rng, shape = np.random.default_rng(seed), (3, units)
    location = rng.normal(size=shape) * rng.uniform(0, 0.5, units)
    return Mixture(rng.dirichlet(np.ones(3), units).T, family.from_link(location, rng.lognormal(-3, 1, shape)))


def chance_within(mixture, centre, reach):
    return mixture.cdf(centre + reach) - mixture.cdf(centre - reach)


@pytest.mark.parametrize("family", [Normals, LogNormals, Gammas, Betas])
@pytest.mark.parametrize("reach", [0.002, 0.1])
def test_the_shortcut_finds_as_good_a_window_as_the_search(family, reach):
    mixture = random_mixtures(family)
    with np.errstate(all="ignore"):
        quick, searched = balanced_centres(mixture, reach), Windows(MixtureBlock(mixture), reach).best(64)
    taken = ~np.isnan(quick)
    assert 0.3 < taken.mean() < 1
    shortfall = chance_within(mixture, searched, reach) - chance_within(mixture, quick, reach)
    assert shortfall[taken].max() < 1e-9


@pytest.mark.parametrize(
    "components",
    [
        Normals(np.array([[-2.0], [2.0]]), np.ones((2, 1))),
        Normals(np.zeros((2, 1)), np.array([[0.0], [1.0]])),
        Gammas.from_shape([[0.5], [0.7]], 1),
        Betas.from_shapes([[0.5], [0.6]], 0.5),
    ],
    ids=["two peaks", "point mass", "pole", "two poles"],
)
def test_other_shapes_are_left_to_the_search(components):
    with np.errstate(all="ignore"):
        assert np.isnan(balanced_centres(Mixture(np.full((2, 1), 0.5), components), 0.1))
