"""The largest input that is read. Each limit is far above what real tables hold."""

from shrinkwise.common.errors import InputError

MAX_COLUMNS = 10_000
MAX_CELL_LENGTH = 131_072
"""Characters. The standard library's CSV parser has the same limit."""
MAX_NESTING = 32
"""Levels of lists and objects in JSON."""
MAX_UNPACKED_BYTES = 4_000_000_000
MAX_PACKING_RATIO = 200
"""Real tables pack 3 to 30 times."""
SMALL_BYTES = 100_000_000
"""Up to this size in memory, input is read however well it packs and however empty it is."""
BYTES_PER_CELL = 16
"""What even an empty cell costs in memory."""


def check_columns(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"The table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Give each unit a row.")


def check_grid(rows: int, columns: int, stored_bytes: int) -> None:
    """Refuse a grid that is too wide, or vastly larger than the text that fills it."""
    check_columns(columns)
    if rows * columns * BYTES_PER_CELL > max(SMALL_BYTES, MAX_PACKING_RATIO * stored_bytes):
        raise InputError(
            f"The table spans {rows:,} rows and {columns:,} columns, nearly all empty. Is there a stray cell far away?"
        )


def check_unpacked(unpacked_bytes: int, packed_bytes: int) -> None:
    if unpacked_bytes > min(MAX_UNPACKED_BYTES, max(SMALL_BYTES, MAX_PACKING_RATIO * packed_bytes)):
        raise InputError(
            f"The file unpacks to more than the limit: {MAX_PACKING_RATIO} times its size, "
            f"and at most {MAX_UNPACKED_BYTES / 1e9:g} GB. If it is a real table, unpack it first."
        )


def long_cell(place: str) -> InputError:
    return InputError(
        f"A cell {place} is longer than the limit of {MAX_CELL_LENGTH:,} characters. Is a closing quote missing?"
    )
