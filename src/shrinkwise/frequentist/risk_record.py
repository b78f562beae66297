"""The result of a risk study."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.common.errors import InputError
from shrinkwise.common.wording import number, plural

_ROUNDING = 1e-7  # exact risks that differ by a smaller share are equal
_CLEAR = 3.0  # standard errors by which a simulated difference must differ from 0


@dataclass(frozen=True, eq=False, repr=False)
class RiskRecord:
    """Each estimator's expected loss at each of `truth`, and averaged over the prior if one was given.

    `method` is "enumeration", "quadrature" or "simulation". Standard errors are 0 for the first two.
    """

    truth: Array
    method: str
    curves: Mapping[str, Array]
    se: Mapping[str, Array]
    difference_se: Mapping[tuple[str, str], Array]
    """Of one curve less another. Common draws make it smaller than their own errors suggest."""
    bayes_risk: Mapping[str, float]
    bayes_risk_se: Mapping[str, float]

    def dominates(self, one: str, other: str) -> bool:
        """Whether `one` is nowhere worse than `other` at the values tried, and somewhere better.

        A simulated difference counts only beyond three standard errors.
        """
        if unknown := {one, other} - set(self.curves):
            raise InputError(f"There is no estimator {unknown.pop()!r}. The names are {list(self.curves)}.")
        gain = self.curves[other] - self.curves[one]
        doubt = _CLEAR * self.difference_se[one, other] + _ROUNDING * np.abs(self.curves[other])
        return bool((gain >= -doubt).all() and (gain > doubt).any())

    @property
    def verdict(self) -> str:
        """Which estimators dominate which, in a sentence."""
        beaten = {one: [str(other) for other in self.curves if self.dominates(one, other)] for one in self.curves}
        found = [f"{one} dominates {' and '.join(others)}" for one, others in beaten.items() if others]
        allowance = ", within simulation error" if self.method == "simulation" else ""
        tried = f"At the {plural(len(self.truth), 'value')} tried{allowance}"
        return f"{tried}, {'; '.join(found) or 'no estimator dominates another'}."

    def __repr__(self) -> str:
        lines = [f"Risk by {self.method}", *(f"  {name}: {self._summary(name)}" for name in self.curves)]
        return "\n".join([*lines, self.verdict] if len(self.curves) > 1 else lines)

    def _summary(self, name: str) -> str:
        simulated = self.method == "simulation"
        text = f"from {number(self.curves[name].min())} to {number(self.curves[name].max())}"
        if simulated:
            text += f" (se at most {number(self.se[name].max(), 2)})"
        if self.bayes_risk:
            text += f", Bayes risk {number(self.bayes_risk[name], 4)}"
            if simulated:
                text += f" (se {number(self.bayes_risk_se[name], 2)})"
        return text
