import io
import sys
from dataclasses import dataclass

import polars as pl
import pytest

from shrinkwise.cli.app import main


@dataclass(frozen=True)
class Result:
    code: int
    out: str
    err: str

    @property
    def frame(self):
        assert self.code == 0, self.err
        return pl.read_csv(self.out.encode(), infer_schema_length=None)


@pytest.fixture
def run(capsys, monkeypatch):
    """Run the command in this process, as if piped, or with `terminal=True` as if someone were watching."""

    def run(*arguments, stdin=b"", terminal=False):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
        monkeypatch.setenv("COLUMNS", "100")
        monkeypatch.setenv("TERM", "dumb")
        with pytest.raises(SystemExit) as ending:
            main([str(argument) for argument in arguments])
        return Result(ending.value.code, *capsys.readouterr())

    return run
