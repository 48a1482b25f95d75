import subprocess
import uuid

import pytest

from tests.clients.tills import built, serving_files
from tests.engines import tab  # noqa: F401
from tests.programs import program
from tests.rig.gateway import running_gateway


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A new project that has installed the web client's package, served on loopback."""
    package, folder = built("web/inkgate-web-*.tgz"), tmp_path_factory.mktemp("site")
    install = [program("npm"), "install", "--offline", "--no-audit", "--prefix", folder, package]
    subprocess.run(install, check=True, capture_output=True)
    with serving_files(folder) as server:
        server.folder = folder
        yield server


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, site):
    options = ["--origins", site.url, "--answer-timeout-s", 60]
    with running_gateway(tmp_path_factory.mktemp("gateway"), *options) as running:
        yield running


@pytest.fixture
def user():
    """A new user, whose id needs escaping."""
    return f'Zoë "{uuid.uuid4().hex}"'
