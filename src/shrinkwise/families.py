"""The families of priors that `shrink` can learn. Pass a name, or one of these objects."""

from shrinkwise.common.errors import InputError
from shrinkwise.empirical.auto.default import Auto
from shrinkwise.empirical.family import Family
from shrinkwise.empirical.named.conjugate import Conjugate, Moments
from shrinkwise.empirical.named.log_spline import LogSpline
from shrinkwise.empirical.named.nonparametric import NPMLE, Smooth
from shrinkwise.empirical.named.scale_mixture import ScaleMixture
from shrinkwise.empirical.named.spikes import SpikeAndMixture, SpikeAndSlab

__all__ = [
    "NPMLE",
    "Auto",
    "Conjugate",
    "Family",
    "LogSpline",
    "Moments",
    "ScaleMixture",
    "Smooth",
    "SpikeAndMixture",
    "SpikeAndSlab",
    "resolve",
]

_NAMED = (Auto, Conjugate, Moments, ScaleMixture, NPMLE, Smooth, LogSpline, SpikeAndSlab, SpikeAndMixture)
_BY_NAME = {family.name: family() for family in _NAMED}


def resolve(family: str | Family) -> Family:
    """The family of this name, or the family itself."""
    if isinstance(family, Family):
        return family
    if not isinstance(family, str) or family not in _BY_NAME:
        raise InputError(f"There is no family {family!r}. The families are {', '.join(_BY_NAME)}.")
    return _BY_NAME[family]
