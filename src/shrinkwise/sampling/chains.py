"""The draws of a Gibbs run, with their checks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.common.wording import number, plural
from shrinkwise.distributions.draws import Draws
from shrinkwise.sampling.diagnostics import effective_size, split_rhat

MOST_RHAT = 1.01
LEAST_EFFECTIVE_DRAWS = 400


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
