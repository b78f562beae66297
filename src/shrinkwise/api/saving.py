"""A prior as a versioned JSON file, which docs/prior-format.md describes."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from shrinkwise.api.fit import Fit
from shrinkwise.api.plain import from_plain, to_plain
from shrinkwise.common.errors import InputError
from shrinkwise.common.files import PathLike, whole_file
from shrinkwise.empirical.model import Model
from shrinkwise.empirical.moderation import Moderation
from shrinkwise.empirical.prior import Prior
from shrinkwise.observations.counts import Counts
from shrinkwise.observations.estimates import Estimates
from shrinkwise.observations.measured import Measured, Scale
from shrinkwise.observations.proportions import Proportions
from shrinkwise.observations.ratings import Ratings
from shrinkwise.selection.signs import SpikePrior, Spikes

FORMAT, VERSION = "shrinkwise prior", 2
MOST_BYTES = 2**29
_KINDS: dict[str, Any] = {kind.kind: kind for kind in (Estimates, Proportions, Counts, Ratings)}


def save(prior: Prior, notes: Sequence[str], spikes: list[SpikePrior], path: PathLike) -> None:
    """Write the whole file or nothing."""
    content = {
        "kind": prior.like.kind,
        "family": prior.family,
        "options": _options(prior.like),
        "scale": to_plain(prior.like.scale),
        "by": prior.by,
        "covariates": list(prior.covariates),
        "notes": list(notes),
        "moderation": to_plain(prior.moderation),
        "rounding": prior.rounding,
        "spikes": to_plain(spikes),
        "pooled": to_plain(prior.pooled),
        "groups": [{"label": label, "model": to_plain(model)} for label, model in prior.own.items()],
    }
    document = {"format": FORMAT, "version": VERSION, "sha256": _digest(content), **content}
    lines = (f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in document.items())
    with whole_file(path) as draft:
        draft.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def load(path: PathLike) -> Fit:
    """The prior that `Fit.save` wrote, as a fit with no rows: use its `predict`, `apply`, `prior` or `to_sql`."""
    content = _content(path)
    try:
        like = _KINDS[content["kind"]]([], [], **content["options"])
        like = like.replaced(scale=from_plain(content["scale"], Scale))
        own = {group["label"]: _model(group["model"]) for group in content["groups"]}
        pooled, covariates = _model(content["pooled"]), tuple(content["covariates"])
        moderation = from_plain(content["moderation"], Moderation | None)
        prior = Prior(content["family"], like.emptied(), pooled, own, covariates, content["by"], moderation)
        prior = replace(prior, rounding=float(content.get("rounding", 0)))
        spikes = from_plain(content.get("spikes", []), list[SpikePrior])
        return Fit.without_rows(prior, content["notes"], Spikes(known={each.null: each for each in spikes}))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise _damaged(path, f"a part is missing or malformed ({error})") from error


def _options(like: Measured) -> dict[str, Any]:
    """What makes observations of no rows like these. Estimates that had degrees of freedom get an empty column."""
    options: dict[str, Any] = like.options | ({} if getattr(like, "df", None) is None else {"df": []})
    return {name: to_plain(value) for name, value in options.items()}


def _model(plain: dict[str, Any]) -> Model:
    model = from_plain(plain, Model)
    return replace(model, ensemble=replace(model.ensemble, members=model.ensemble.members.astype(np.intp)))


def _content(path: PathLike) -> dict[str, Any]:
    """The fields of a file that is a prior, of a version that can be read, and unchanged."""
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
    return document


def _digest(content: dict[str, Any]) -> str:
    """Spacing, the order of keys and the spelling of numbers do not count, since stores of JSON change them."""

    def number(text: str) -> float:
        return float(text) + 0.0  # no negative zero

    canonical = json.loads(json.dumps(content), parse_int=number, parse_float=number)
    return hashlib.sha256(json.dumps(canonical, sort_keys=True).encode()).hexdigest()


def _damaged(path: PathLike, reason: str) -> InputError:
    return InputError(f"{path} is damaged: {reason}. Was it cut short or edited? Save the prior again.")
