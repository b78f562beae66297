"""Users' functions, made to work on arrays whether or not they were written for them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from shrinkwise.common.arrays import Array
from shrinkwise.common.errors import InputError

_TRIED = 5  # points on which a function is tried, together and one at a time


class Elementwise:
    """`function`, applied to each element of arrays that broadcast together.

    It gets whole arrays if, on its first call, that gives the same values as single numbers do.
    """

    def __init__(self, function: Callable[..., Any], name: str) -> None:
        if not callable(function):
            raise InputError(f"'{name}' should be a function, not {function!r}.")
        self.function, self.name = function, name
        self._takes_arrays: bool | None = None

    def __call__(self, *arguments: Array) -> Array:
        shaped = np.broadcast_arrays(*arguments)
        flat = [argument.flatten() for argument in shaped]  # copies, which the function is free to change
        if not flat[0].size:
            return np.zeros(shaped[0].shape)
        if self._takes_arrays is None:
            tried = np.linspace(0, flat[0].size - 1, _TRIED).astype(int)
            self._takes_arrays = self._works_on([argument[tried] for argument in flat])
        values = self.function(*flat) if self._takes_arrays else [self.one(*point) for point in zip(*flat, strict=True)]
        return np.asarray(values, float).reshape(shaped[0].shape)

    def _works_on(self, arguments: list[Array]) -> bool:
        try:
            together = np.asarray(self.function(*(argument.copy() for argument in arguments)), float)
        except Exception:  # a real fault shows again on single numbers
            return False
        if together.shape != (_TRIED,):
            return False
        try:
            apart = [self.one(*point) for point in zip(*arguments, strict=True)]
        except (TypeError, IndexError, AttributeError):  # written for arrays alone
            return True
        return np.allclose(together, apart, rtol=1e-6, atol=1e-12, equal_nan=True) or np.isnan(apart).all().item()

    def one(self, *point: Any) -> float:
        """The value at one point. NaN where the math module raises, as NumPy would give."""
        try:
            value = self.function(*point)
        except ArithmeticError:
            return np.nan
        except ValueError as error:
            if "math domain" in str(error) or str(error).startswith("expected a"):
                return np.nan
            raise
        if isinstance(value, float | int):
            return value
        if value is None or np.size(value) != 1:
            found = "nothing" if value is None else f"{np.size(value):,} values"
            raise InputError(
                f"'{self.name}' returns {found} for one point, but should return one number. "
                "Is a sum or a return missing, or does it use an array with a value for each unit?"
            )
        return float(np.ravel(value)[0])
