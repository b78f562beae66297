"""What the Gibbs sampler runs: a starting state, and a conditional draw for each part of the state."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.common.wording import plural

State = Mapping[str, Any]
Conditional = Callable[[State, np.random.Generator], Any]
Start = Callable[[np.random.Generator], State]


@dataclass(frozen=True)
class GibbsModel:
    """`conditionals` run in order. Names that begin with an underscore are working values, and are not kept.

    `derived` names are exact draws given the others, on which no later draw depends, so they mix if the others do.
    """

    start: Start
    conditionals: Mapping[str, Conditional]
    derived: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def idle_rows_note(used: Array) -> tuple[str, ...]:
    """What became of the rows of a hierarchy that hold no information."""
    if used.all():
        return ()
    return (f"No data in {plural(int((~used).sum()), 'row')}: the truth there is drawn from the population.",)
