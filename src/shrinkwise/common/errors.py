"""The one error that bad input raises."""

from collections.abc import Mapping


class InputError(ValueError):
    """Input that cannot be right. The message says where, what and probably why.

    Arguments are named in single quotes, and rows are counted from 1.
    """

    def renamed(self, names: Mapping[str, str]) -> "InputError":
        """The same error, with arguments called by the names of the user's columns."""
        parts = str(self).split("'")
        return InputError("'".join(names.get(part, part) for part in parts))
