"""The command as a process: how it starts, and how it ends when things go wrong."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import pytest

COMMAND = [sys.executable, "-c", "from shrinkwise.cli.app import main; main()"]
TABLE = b"z\n1.5\n-0.5\n2.5\n0.1\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("table.csv").write_bytes(TABLE)
    Path("empty.csv").touch()
    Path("header.csv").write_text("z\n")
    Path("picture.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(range(256)))
    Path("folder").mkdir()
    Path("link.csv").symlink_to("table.csv")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("empty.csv", "empty"),
        ("header.csv", "no rows"),
        ("picture.png", "not a table"),
        ("folder", "folder"),
        ("absent.csv", "no file absent.csv"),
        ("table.csv -o absent/out.csv", "no folder absent"),
        ("table.csv -o table.csv/out.csv", "no folder"),
        ("table.csv -o out.pdf", ".parquet"),
        ("table.csv -o table.csv", "never overwritten"),
        ("table.csv -o link.csv", "never overwritten"),
    ],
)
def test_a_bad_file_ends_with_a_message_and_changes_nothing(run, arguments, message):
    before = set(Path().iterdir())
    result = run("estimates", *arguments.split())
    assert (result.code, result.out) == (2, "")
    assert message in result.err
    assert (set(Path().iterdir()), Path("table.csv").read_bytes()) == (before, TABLE)


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    ended = subprocess.run([*COMMAND, "estimates", "table.csv"], stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert ended.returncode == 0
    assert "Error" not in ended.stderr


def test_a_redirected_input_is_not_overwritten():
    with Path("table.csv").open() as table:
        ended = subprocess.run([*COMMAND, "estimates", "-o", "table.csv"], stdin=table, capture_output=True)
    assert (ended.returncode, Path("table.csv").read_bytes()) == (2, TABLE)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_a_file_that_unpacks_to_20_gb_is_refused_within_1_gb():
    Path("huge.csv.gz").write_bytes(gzip.compress(b"0\n" * 5_000_000) * 2000)
    cap = "import resource; resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9)); "
    few_threads = os.environ | {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    arguments = [sys.executable, "-c", cap + COMMAND[-1], "estimates", "huge.csv.gz"]
    ended = subprocess.run(arguments, capture_output=True, text=True, env=few_threads)
    assert ended.returncode == 2
    assert "unpacks to more than the limit" in ended.stderr


def test_help_loads_no_numerical_library():
    check = "import sys, shrinkwise.cli.app; assert not {'numpy', 'polars', 'scipy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
