"""The draws of a Gibbs run, with their checks: rank-normalised split R-hat and effective sample size.

Both follow Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). Draws have shape (chains, draws, ...), and the
result has the shape that is left. A quantity that never changes has R-hat 1, and all its draws count.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import fft, special

from shrinkwise.common.arrays import Array
from shrinkwise.common.threads import blocks, thread_map
from shrinkwise.common.wording import number, plural
from shrinkwise.distributions.draws import Draws

MOST_RHAT = 1.01
LEAST_EFFECTIVE_DRAWS = 400

BLOCK_VALUES = 2**18


@dataclass(frozen=True, eq=False, repr=False)
class Chains(Mapping[str, Array]):
    """Maps each name to its draws, of shape (chains, draws, ...), which is the layout that ArviZ reads."""

    draws: dict[str, Array]
    mixed: bool
    notes: tuple[str, ...]

    def __getitem__(self, name: str) -> Array:
        if name not in self.draws:
            raise KeyError(f"{name!r} was not sampled. The chains hold: {', '.join(self)}.")
        return self.draws[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.draws)

    def __len__(self) -> int:
        return len(self.draws)

    def __repr__(self) -> str:
        chains, draws = next(iter(self.values())).shape[:2]
        heading = f"{plural(chains, 'chain')} of {plural(draws, 'draw')}"
        return "\n".join([heading, *(f"  {name}: {self._summary(name)}" for name in self), *self.notes])

    def posterior(self, name: str) -> Draws:
        """The pooled draws as a Posterior, with one unit for each element of the quantity."""
        return Draws(self[name].reshape(-1, *self[name].shape[2:]))

    def rhat(self, name: str) -> Array:
        """Rank-normalised split R-hat, for each element. Above 1.01, the chains disagree."""
        return split_rhat(self[name])

    def ess(self, name: str) -> Array:
        """The bulk effective sample size, for each element."""
        return effective_size(self[name])

    def _summary(self, name: str) -> str:
        if self[name].ndim > 2:
            return f"shape {self[name].shape[2:]}"
        low, median, high = map(number, np.quantile(self[name].astype(float), [0.025, 0.5, 0.975]))
        checks = f"R-hat {self.rhat(name):.3f}, {self.ess(name):,.0f} effective draws"
        return f"median {median}, 95% interval {low} to {high}; {checks}"


def mixing_problem(name: str, draws: Array) -> str | None:
    """A sentence on a quantity whose chains have not mixed, judged by its worst element."""
    if (draws == draws[0, 0]).all():
        return (
            f"'{name}' never moved from one value, so its chains have not mixed. Does its conditional draw at random?"
        )
    rhat, effective = split_rhat(draws).max(), effective_size(draws).min()
    if rhat <= MOST_RHAT and effective >= LEAST_EFFECTIVE_DRAWS:
        return None
    return (
        f"The chains have not mixed for '{name}': R-hat is {rhat:.3f} (at most {MOST_RHAT} is wanted), with "
        f"{effective:,.0f} effective draws (at least {LEAST_EFFECTIVE_DRAWS}). Take more draws, or draw strongly "
        "dependent quantities together."
    )


def split_rhat(draws: Array) -> Array:
    """About 1 where the halves of all chains agree in both location and spread, and larger where they do not."""

    def worse_of_both(halves: Array) -> Array:
        folded = np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True))
        return np.maximum(_rhat(_normal_scores(halves)), _rhat(_normal_scores(folded)))

    return _for_each_quantity(worse_of_both, draws)


def effective_size(draws: Array) -> Array:
    """The number of independent draws that would locate the bulk of the posterior as well."""
    return _for_each_quantity(lambda halves: _effective_size(_normal_scores(halves)), draws)


def _for_each_quantity(measure: Callable[[Array], Array], draws: Array) -> Array:
    """Apply a measure to blocks of shape (quantities, half chains, draws)."""
    chains, length = draws.shape[:2]
    flat, half = draws.reshape(chains, length, -1), length // 2

    def run(part: slice) -> Array:
        halves = np.concatenate([flat[:, :half, part], flat[:, -half:, part]], dtype=float)
        return measure(np.ascontiguousarray(np.moveaxis(halves, -1, 0)))

    results = thread_map(run, blocks(flat.shape[2], BLOCK_VALUES // (chains * length)))
    return np.concatenate(results).reshape(draws.shape[2:])[()]


def _normal_scores(halves: Array) -> Array:
    """Each draw replaced by the normal quantile of its rank. Ties share their mean rank."""
    scores = np.empty((len(halves), halves[0].size))
    for row, values in zip(scores, halves, strict=True):
        _, place, counts = np.unique(values.ravel(), return_inverse=True, return_counts=True)
        ranks = counts.cumsum() - (counts - 1) / 2
        row[:] = special.ndtri((ranks - 3 / 8) / (values.size + 1 / 4))[place]
    return scores.reshape(halves.shape)


def _variances(halves: Array) -> tuple[Array, Array]:
    """The variance within a chain, and the estimate of the whole variance that adds the one between chains."""
    within = halves.var(axis=2, ddof=1).mean(axis=1)
    return within, within * (1 - 1 / halves.shape[2]) + halves.mean(axis=2).var(axis=1, ddof=1)


def _rhat(halves: Array) -> Array:
    within, whole = _variances(halves)
    return np.sqrt(np.divide(whole, within, out=np.where(whole > 0, np.inf, 1.0), where=within > 0))


def _effective_size(halves: Array) -> Array:
    """Sums autocorrelations in pairs for as long as those stay positive and falling (Geyer 1992)."""
    length, total = halves.shape[2], halves[0].size
    within, whole = _variances(halves)
    padded = fft.next_fast_len(2 * length, real=True)
    spectrum = np.abs(fft.rfft(halves - halves.mean(axis=2, keepdims=True), padded)) ** 2
    covariance = fft.irfft(spectrum.mean(axis=1), padded)[:, : length // 2 * 2] / length
    correlation = 1 - (within[:, None] - covariance) / np.where(whole > 0, whole, 1)[:, None]
    correlation[:, 0] = 1
    pairs = np.minimum.accumulate(correlation[:, ::2] + correlation[:, 1::2], axis=1).clip(min=0)
    draws_per_effective = np.maximum(2 * pairs.sum(axis=1) - 1, 1 / np.log10(total))
    return np.where(whole > 0, total / draws_per_effective, total)
