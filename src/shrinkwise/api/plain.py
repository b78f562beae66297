"""Records as the plain data of JSON, and back again by their annotations."""

from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np


def to_plain(value: Any) -> Any:
    """A record becomes an object with the same fields, and an array becomes nested lists."""
    if is_dataclass(value):
        return {field.name: to_plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return [to_plain(item) for item in value] if isinstance(value, list | tuple) else value


def from_plain(plain: Any, annotation: Any) -> Any:
    """The value of this type that `to_plain` made `plain` from. Of a union, the first type is taken."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is UnionType or NoneType in arguments:
        return None if plain is None and NoneType in arguments else from_plain(plain, arguments[0])
    if isinstance(annotation, type) and is_dataclass(annotation):
        annotations = get_type_hints(annotation)
        return annotation(**{name: from_plain(item, annotations[name]) for name, item in plain.items()})
    if origin is np.ndarray:
        return np.array(plain, float)
    if origin in (list, tuple):
        return origin(from_plain(item, arguments[0]) for item in plain)
    return annotation(plain) if annotation in (float, int, bool, str) else plain
