"""Files that are written whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from shrinkwise.common.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """A draft to write to, which takes the place of `path` only if the block ends without an error.

    A file that is replaced keeps its permissions, and a link keeps pointing at it.
    """
    check_writable(path)
    given = Path(path).expanduser()
    if given.exists() and not given.is_file():  # a device or a pipe must not be replaced
        yield given
        return
    target = given.resolve()
    draft = target.with_name(f".draft-{secrets.token_hex(6)}{target.suffix}")
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        draft.unlink(missing_ok=True)


def check_page_name(path: PathLike) -> None:
    """Refuse a name under which a web page would not open, such as report.pdf."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is a web page, so {path} should end in .html. For a PDF, print it from a browser.")


def check_writable(path: PathLike) -> None:
    """Refuse a path that cannot be written, so that a caller can find out before doing long work."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Give the name of a file.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {target.parent}.")
    if not os.access(target if target.exists() else target.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: permission denied.")
