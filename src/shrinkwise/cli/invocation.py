"""The command as it was typed, for a report to repeat."""

import shlex
from collections.abc import Sequence
from contextvars import ContextVar

ARGUMENTS: ContextVar[Sequence[str]] = ContextVar("arguments", default=())


def command_line() -> str:
    return shlex.join(["shrinkwise", *ARGUMENTS.get()])
