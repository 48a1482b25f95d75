import shutil
import subprocess
import uuid
from pathlib import Path

import pytest

from tests.clients.link import poor_link
from tests.clients.tills import built, serving_files
from tests.engines import tab  # noqa: F401
from tests.programs import program
from tests.rig.gateway import running_gateway

PAGE = """<!doctype html><body style="margin: 0">
<inkgate-pad id="pad" style="width: 600px; height: 300px; border: 0"></inkgate-pad>
<script type="module" src="page.js"></script>"""


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A new project that has installed the web client's package, served on loopback."""
    package, folder = built("web/inkgate-web-*.tgz"), tmp_path_factory.mktemp("site")
    install = [program("npm"), "install", "--offline", "--no-audit", "--prefix", folder, package]
    subprocess.run(install, check=True, capture_output=True)
    shutil.copy(Path(__file__).with_name("page.js"), folder)
    (folder / "index.html").write_text(PAGE)
    with serving_files(folder) as server:
        server.folder = folder
        yield server


@pytest.fixture(scope="session")
def gateway(tmp_path_factory, site):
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
