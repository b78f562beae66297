"""Column names: made unique, and found again as a user types them."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence

from shrinkwise.common.cells import is_number
from shrinkwise.common.errors import InputError

LISTED_NAMES = 20
RESULT_PREFIX = "shrunk"


def key(name: str) -> str:
    """A name without its case, spacing and punctuation: 'At Bats' and 'at_bats' are one."""
    return re.sub(r"[\s_.-]+", "", unicodedata.normalize("NFKC", name).casefold())


def unique_names(header: Iterable[str | None]) -> list[str]:
    """Trimmed names. A blank one becomes column_3, and the second 'low' becomes low_2."""
    typed = [_usable(cell or "") or f"column_{place}" for place, cell in enumerate(header, 1)]
    taken = set(typed)
    seen: dict[str, int] = {}
    names = []
    for name in typed:
        unique = name
        while name in seen and unique in taken:
            seen[name] += 1
            unique = f"{name}_{seen[name]}"
        seen.setdefault(name, 1)
        taken.add(unique)
        names.append(unique)
    return names


def _usable(name: str) -> str:
    """Polars would take '*' and '^...$' for patterns."""
    name = " ".join(name.split())
    return f"{name}_" if name == "*" or (name.startswith("^") and name.endswith("$")) else name


def find_name(wanted: str, names: Sequence[str], noun: str = "column") -> str:
    """The one name that a user means, or an error with the likeliest one."""
    if wanted in names:
        return wanted
    matches = [name for name in names if key(name) == key(wanted)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(f"'{wanted}' could be any of {listed(matches)}. Type the name exactly.")
    mostly_numbers = 2 * sum(map(is_number, names)) >= len(names)
    cause = suggestion(wanted, names) or (" Is the header missing?" if mostly_numbers else "")
    raise InputError(f"There is no {noun} '{wanted}'.{cause} The {noun}s are {listed(names)}.")


def suggestion(wanted: str, names: Iterable[str]) -> str:
    """' Did you mean ...?', if any name is close."""
    by_key = {key(name): name for name in reversed(list(names))}
    close = difflib.get_close_matches(key(wanted), by_key, n=1) or [k for k in by_key if key(wanted) in k][-1:]
    return f" Did you mean '{by_key[close[0]]}'?" if close else ""


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - LISTED_NAMES:,} more" if len(names) > LISTED_NAMES else ""
    return ", ".join(f"'{name[:80]}'" for name in names[:LISTED_NAMES]) + more


def earlier_results(names: Sequence[str]) -> list[str]:
    """The columns that an earlier run added, if this table is its output."""
    ours = [name for name in names if name.partition("_")[0] == RESULT_PREFIX]
    return ours if f"{RESULT_PREFIX}_note" in ours or len(ours) > 1 else []
