import uuid

import pytest

from tests.clients.link import poor_link
from tests.clients.tills import make_site, serving_files
from tests.engines import tab  # noqa: F401
from tests.rig.gateway import running_gateway


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A new project that has installed the web client's package, served on loopback."""
    make_site(folder := tmp_path_factory.mktemp("site"))
    with serving_files(folder) as server:
        server.folder = folder
        yield server


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, site):
    """A gateway for each file, since chance decides which files share a process."""
    options = ["--origins", site.url, "--answer-timeout-s", 60]
    with running_gateway(tmp_path_factory.mktemp("gateway"), *options) as running:
        yield running


@pytest.fixture
def link(gateway):
    with poor_link(gateway) as opened:
        yield opened


@pytest.fixture
def user():
    """A new user, whose id needs escaping."""
    return f'Zoë "{uuid.uuid4().hex}"'
