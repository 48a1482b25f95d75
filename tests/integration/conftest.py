import os

import pytest

from tests.programs import missing
from tests.rig.broker import Broker, is_installed
from tests.rig.cluster import Cluster


@pytest.fixture(scope="session")
def kafka_installed():
    """For tests that start a broker of their own."""
    if not is_installed():
        missing("Kafka", "`make kafka`")


@pytest.fixture(scope="session")
def broker(request, tmp_path_factory):
    """The address of a broker that tests share, each under a prefix of its own."""
    if address := os.environ.get("INKGATE_TEST_BROKER"):
        yield address
    else:
        request.getfixturevalue("kafka_installed")
        with Broker(tmp_path_factory.mktemp("broker")) as started:
            yield started.address


@pytest.fixture
def cluster(broker, tmp_path):
    with Cluster(broker, tmp_path) as made:
        yield made
