"""One format for a column of estimates."""

import math

import numpy as np

from shrinkwise.common.arrays import Array

MOST_DECIMALS = 7


def number_format(values: Array, widths: Array) -> str:
    """One format for all estimates, with the digits that intervals of these widths can tell apart."""
    largest = np.abs(values[np.isfinite(values)]).max(initial=0) or 1.0
    telling = widths[np.isfinite(widths) & (widths > largest * 1e-9)]
    step = np.median(telling) if len(telling) else largest
    decimals = max(0, min(1 - math.floor(math.log10(step)), MOST_DECIMALS), 2 - math.floor(math.log10(largest)))
    return f",.{decimals}f" if decimals <= MOST_DECIMALS and largest < 1e12 else ".3e"
