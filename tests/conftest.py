import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

TESTS = Path(__file__).parent
# The fixtures, and the functions of tests/programs.py and tests/browser.py, that lead outside.
OUTSIDE = {"broker", "kafka_installed", "browser", "chromium", "program", "run_node"}


def pytest_itemcollected(item):
    """Mark the tests that need more than Python, so that a new one finds its tier by itself."""
    is_unit = item.path.is_relative_to(TESTS / "unit")
    if not is_unit or OUTSIDE & {*item.fixturenames, *_names_called_by(item.function)}:
        item.add_marker(pytest.mark.system)


def _names_called_by(function):
    return [name for name in function.__code__.co_names if name in function.__globals__]


@pytest.fixture(scope="session")
def data_dir():
    """The folder of outside data, which is never part of the repository."""
    if not os.environ.get("INKGATE_TEST_DATA"):
        pytest.skip("INKGATE_TEST_DATA is unset")
    return Path(os.environ["INKGATE_TEST_DATA"])
