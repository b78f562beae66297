"""Options that several commands share are declared once, as the fields of a dataclass."""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from typing import Any


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it: each parameter whose type is a dataclass becomes that class's fields."""

    @wraps(command)
    def flat(**given: Any) -> None:
        _call(command, given)

    parameters = _flattened(command)
    flat.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    flat.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return flat


def _parameters(function: Any) -> list[inspect.Parameter]:
    return list(inspect.signature(function, eval_str=True).parameters.values())


def _flattened(function: Any) -> list[inspect.Parameter]:
    """A function's own parameters come first, and so head its help."""
    own, shared = [], []
    for parameter in _parameters(function):
        if is_dataclass(parameter.annotation):
            shared += _flattened(parameter.annotation)
        else:
            own.append(parameter.replace(kind=parameter.KEYWORD_ONLY))
    return own + shared


def _call(function: Any, given: dict[str, Any]) -> Any:
    def argument(parameter: inspect.Parameter) -> Any:
        return _call(parameter.annotation, given) if is_dataclass(parameter.annotation) else given[parameter.name]

    return function(**{parameter.name: argument(parameter) for parameter in _parameters(function)})
