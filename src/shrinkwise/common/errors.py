"""The one error that bad input raises."""

from collections.abc import Mapping

from shrinkwise.common.notes import Note


class InputError(ValueError):
    """Input that cannot be right. The message says where, what and probably why.

    Arguments are named in single quotes, and rows are counted from 1.
    """

    @property
    def note(self) -> Note:
        """The message as a record."""
        return Note.of(self.args[0])

    def renamed(self, names: Mapping[str, str]) -> "InputError":
        """The same error, with arguments called by the names of the user's columns."""
        return InputError(self.note.changed(str, lambda text: "'".join(names.get(w, w) for w in text.split("'"))))
