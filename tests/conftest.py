import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of outside data, which is never part of the repository."""
    if not os.environ.get("INKGATE_TEST_DATA"):
        pytest.skip("INKGATE_TEST_DATA is unset")
    return Path(os.environ["INKGATE_TEST_DATA"])
