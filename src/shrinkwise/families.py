"""The families of priors that `shrink` can learn. Pass a name, or one of these objects."""

from shrinkwise.common.errors import InputError
from shrinkwise.empirical.auto.average import Auto
from shrinkwise.empirical.family import Family
from shrinkwise.empirical.named.conjugate import Conjugate, Moments
from shrinkwise.empirical.named.nonparametric import NPMLE, Smooth
from shrinkwise.empirical.named.scale_mixture import ScaleMixture

__all__ = ["NPMLE", "Auto", "Conjugate", "Family", "Moments", "ScaleMixture", "Smooth", "resolve"]

_BY_NAME = {family.name: family for family in (Auto(), Conjugate(), Moments(), ScaleMixture(), NPMLE(), Smooth())}


def resolve(family: str | Family) -> Family:
    """The family of this name, or the family itself."""
    if isinstance(family, Family):
        return family
    if not isinstance(family, str) or family not in _BY_NAME:
        raise InputError(f"There is no family {family!r}. The families are {', '.join(_BY_NAME)}.")
    return _BY_NAME[family]
