"""Numbers as they read best in a sentence."""

import math


def plural(count: float, noun: str) -> str:
    """'1 row', '2,500 rows', '2.6 votes'."""
    shown = number(count, 2)
    return f"{shown} {noun}" if shown == "1" else f"{shown} {noun}s"


def number(value: float, digits: int = 3) -> str:
    """At least `digits` significant digits, with grouped thousands and no exponent unless it is extreme."""
    if not math.isfinite(value) or value == 0:
        return f"{value + 0.0:g}"
    if not 1e-5 <= abs(value) < 1e13:
        return f"{value:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text
