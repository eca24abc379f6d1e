import pytest

from tests.report.browser import chromium


@pytest.fixture
def browser():
    with chromium() as browser:
        yield browser
