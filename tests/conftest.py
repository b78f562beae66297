from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets, which are not part of the project."""
    if not SHARED.is_dir():
        pytest.skip("the shared data sets are absent")
    return SHARED / "data"
