"""A learned prior in its user's terms."""

import numpy as np

from shrinkwise.common.wording import number, plural, signed_number, telling_digits
from shrinkwise.distributions.betas import Betas
from shrinkwise.distributions.gammas import Gammas
from shrinkwise.empirical.model import Model
from shrinkwise.observations.measured import Measured, Scale

_LINKS = {"proportions": " in log odds", "counts": " in log rate"}
_LEVELS_SHOWN = 8


def prior_weight(model: Model, like: Measured) -> float:
    """The size at which a row says as much as a conjugate prior with the same mean and variance."""
    family = like.readings.family
    mean, sd = model.typical(like.readings, Scale()).moments[:, 0]
    with np.errstate(divide="ignore", over="ignore"):
        return float(like.size_at(np.maximum(family.slope(mean) / sd**2 - isinstance(family, Betas), 0)))


def describe(model: Model, like: Measured, family: str) -> str:
    """Such as 'centre 5.9, sd 1.3, worth about 3 votes'."""
    typical = model.typical(like.readings, like.scale)
    mean, sd = model.typical(like.readings, Scale()).moments[:, 0]
    digits = telling_digits(mean, sd)
    centre = f"centre {number(np.exp(mean) if like.scale.log else mean, digits)}"
    if sd == 0:
        return f"{centre}, no spread"
    weight = prior_weight(model, like)
    worth = {
        "estimates": "",
        "counts": f", worth an exposure of about {number(weight, 2)}",
    }.get(like.kind, f", worth about {plural(weight, like.size_name.removesuffix('s'))}")
    text = f"{centre}, sd {number(sd, 2 if like.kind == 'ratings' else 3)}{' in logs' if like.scale.log else ''}{worth}"
    if typical.width > 1 or family == "auto" or like.kind == "ratings":
        return text
    only = typical.mixture(slice(1)).components[0, 0]
    if isinstance(only, Betas):
        return f"{text}: Beta({number(float(only.a), 4)}, {number(float(only.b), 5)})"
    if isinstance(only, Gammas):
        return f"{text}: Gamma(shape {number(float(only.shape), 4)}, rate {number(float(only.rate), 4)})"
    return text


def effect_lines(model: Model, like: Measured) -> list[str]:
    """One line for each covariate."""
    if model.effects is None:
        return []
    scale, slopes = " in logs" if like.scale.log else _LINKS.get(like.kind, ""), model.effects.slopes
    lines = [
        f"{name}: {signed_number(slope)}{scale} for each unit more (se {number(np.sqrt(variance), 2)})"
        for name, slope, variance in zip(slopes.names, slopes.coefficients, np.diag(slopes.covariance), strict=True)
    ]
    for factor in model.effects.factors:
        largest = np.argsort(-np.abs(factor.effects[:-1]), kind="stable")[:_LEVELS_SHOWN]
        shown = ", ".join(f"{factor.levels[level]} {signed_number(factor.effects[level])}" for level in largest)
        rest = len(factor.levels) - len(largest)
        others = f", and {plural(rest, 'level')} nearer 0" if rest else ""
        lines.append(f"{factor.name}: {shown}{scale}{others}")
    return lines
