"""Effects that were fitted to a sample, corrected by one Newton step on sums over all the rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from shrinkwise.common.arrays import Array
from shrinkwise.empirical.model import Model, Table
from shrinkwise.empirical.regression.effects import Effects, Factor
from shrinkwise.empirical.working import OUTLYING, Working

_FEWEST_ROWS = 10_000  # a smaller level is whole in the sample, and keeps its shrunk effect


@dataclass(frozen=True, eq=False)
class Correction:
    model: Model
    effects: Effects
    free: list[Array]
    """For each factor, and then for any groups, the levels that are corrected."""

    @classmethod
    def plan(cls, model: Model, sample: Table) -> "Correction":
        assert model.effects is not None
        totals = (np.bincount(level + 1, sample.counts)[1:] for level in _levels(model.effects, sample))
        return cls(model, model.effects, [np.flatnonzero(total > _FEWEST_ROWS) for total in totals])

    def sums(self, rows: Table) -> Array:
        """The information matrix, with the score as one more column. Those of several parts add up."""
        effects, size = self.effects, rows.size
        placement, curves = effects.place(size, rows.covariates, rows.by)[0], self.model.sizes.curves(size)
        location = effects.centre + placement.offset + effects.size_trend @ curves
        variance = effects.variance * np.exp(2 * placement.log_scale)
        working = Working.at(rows.readings, location, variance, OUTLYING if effects.uncertain else np.inf)
        numeric = np.nan_to_num(effects.slopes.centred(rows.covariates)).reshape(-1, len(rows)) * self._per_sd[:, None]
        dense = np.vstack([np.ones(len(rows)), curves * (effects.size_trend != 0)[:, None], numeric])
        design = sparse.vstack([sparse.csr_array(dense), *map(_indicators, _levels(effects, rows), self.free)], "csr")
        weighted = design * (working.information * (1 if rows.counts is None else rows.counts))
        return np.column_stack([(weighted @ design.T).toarray(), weighted @ working.residual])

    def corrected(self, sums: Array) -> Model:
        effects = self.effects
        step = np.linalg.pinv(sums[:, :-1], rcond=1e-9, hermitian=True) @ sums[:, -1]
        lengths = [1, len(effects.size_trend), len(effects.slopes.names), *map(len, self.free)]
        centre, trend, slopes, *levels = np.split(step, np.cumsum(lengths)[:-1])
        factors = [
            replace(factor, effects=factor.effects + np.bincount(free, change, len(factor.effects)))
            for factor, free, change in zip(_factors(effects), self.free, levels, strict=True)
        ]
        corrected = replace(
            effects,
            centre=float(effects.centre + centre[0]),
            size_trend=effects.size_trend + trend * (effects.size_trend != 0),
            slopes=replace(effects.slopes, coefficients=effects.slopes.coefficients + slopes * self._per_sd),
            factors=factors[: len(effects.factors)],
            groups=effects.groups and factors[-1],
        )
        return replace(self.model, effects=corrected)

    @property
    def _per_sd(self) -> Array:
        return 1 / np.where(self.effects.slopes.sds > 0, self.effects.slopes.sds, np.inf)


def _factors(effects: Effects) -> list[Factor]:
    return effects.factors if effects.groups is None else [*effects.factors, effects.groups]


def _levels(effects: Effects, rows: Table) -> list[Array]:
    labels = [rows.covariates.labels(factor.name) for factor in effects.factors] + ([rows.by] if effects.groups else [])
    return [each.positions(factor.index) for each, factor in zip(labels, _factors(effects), strict=True) if each]


def _indicators(level: Array, free: Array) -> sparse.csr_array:
    """Shape (free levels, rows)."""
    rows = np.flatnonzero(np.isin(level, free))
    return sparse.csr_array((np.ones(len(rows)), (np.searchsorted(free, level[rows]), rows)), (len(free), len(level)))
