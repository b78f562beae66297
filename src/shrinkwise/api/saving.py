"""A prior as a versioned JSON file, which docs/prior-format.md describes."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from shrinkwise.api.prior_format import from_plain, from_version_1, to_plain
from shrinkwise.common.errors import InputError
from shrinkwise.common.files import PathLike, whole_file
from shrinkwise.empirical.prior import Prior
from shrinkwise.selection.signs import SpikePrior, Spikes

FORMAT, VERSION = "shrinkwise prior", 2
MOST_BYTES = 2**29


def save(prior: Prior, notes: Sequence[str], spikes: list[SpikePrior], path: PathLike) -> None:
    """Write the whole file or nothing."""
    content = {"notes": list(notes), **to_plain(prior, spikes)}
    document = {"format": FORMAT, "version": VERSION, "sha256": _digest(content), **content}
    lines = (f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in document.items())
    with whole_file(path) as draft:
        draft.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def read(path: PathLike) -> tuple[Prior, list[str], Spikes]:
    """What `save` was given, from a file of any version so far."""
    version, content = _content(path)
    try:
        content = from_version_1(content) if version < 2 else content
        prior, spikes = from_plain(content)
        return prior, list(content["notes"]), Spikes(known={each.null: each for each in spikes})
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise _damaged(path, f"a part is missing or malformed ({error})") from error


def _content(path: PathLike) -> tuple[float, dict[str, Any]]:
    """The version and the fields of a file that is a prior, of a version that can be read, and unchanged."""
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(MOST_BYTES)
        document = json.loads(data)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (ValueError, RecursionError) as error:
        if FORMAT.encode() in data:
            raise _damaged(path, "it is not complete JSON") from error
        document = None
    if not isinstance(document, dict) or document.pop("format", None) != FORMAT:
        raise InputError(f"{path} is not a saved prior. Give a file written by --save-prior or by fit.save.")
    version = document.pop("version", None)
    if not isinstance(version, int | float) or not version >= 1:
        raise _damaged(path, "it has no valid version")
    if version > VERSION:
        raise InputError(
            f"{path} is in version {version} of the format, and this shrinkwise reads up to version {VERSION}. "
            "It was saved by a newer release: upgrade shrinkwise."
        )
    if document.pop("sha256", None) != _digest(document):
        raise _damaged(path, "its contents do not match their checksum")
    return version, document


def _digest(content: dict[str, Any]) -> str:
    """Spacing, the order of keys and the spelling of numbers do not count, since stores of JSON change them."""

    def number(text: str) -> float:
        return float(text) + 0.0  # no negative zero

    canonical = json.loads(json.dumps(content), parse_int=number, parse_float=number)
    return hashlib.sha256(json.dumps(canonical, sort_keys=True).encode()).hexdigest()


def _damaged(path: PathLike, reason: str) -> InputError:
    return InputError(f"{path} is damaged: {reason}. Was it cut short or edited? Save the prior again.")
