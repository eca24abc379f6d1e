from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The directory of real logs, which are not part of the project."""
    if not DATA.is_dir():
        pytest.skip("the real logs are not in ../shared/data")
    return DATA


@pytest.fixture
def logs(tmp_path):
    return tmp_path / "logs"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
