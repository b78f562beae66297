"""Numbers as they read best in a sentence."""

import math
import re

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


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


def signed_number(value: float, digits: int = 3) -> str:
    """'+1.25', '-0.0031', '0'."""
    return f"+{number(value, digits)}" if value > 0 else number(value, digits)


def percent(level: float) -> str:
    """'95%', '99.9%'."""
    return f"{100 * level:.10g}%"


def chance(probability: float) -> str:
    """A percentage that never rounds to certainty."""
    if probability > 0.999 or probability < 0.001:
        return ">99.9%" if probability > 0.5 else "<0.1%"
    return f"{probability:.{0 if 0.05 < probability < 0.95 else 1}%}"


def one_line(text: object, longest: int) -> str:
    """A user's text without control characters, and cut short if it is long."""
    line = _UNPRINTABLE.sub(" ", str(text)[: longest + 1])
    return line if len(line) <= longest else f"{line[: longest - 1]}…"


def telling_digits(value: float, spread: float) -> int:
    """The significant digits that show a value to about a hundredth of a spread."""
    return min(max(int(2 + math.log10(abs(value) / spread + 1)), 3), 12) if spread > 0 else 4
