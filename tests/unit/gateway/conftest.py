import json

import pytest

from tests.rig.gateway import running_gateway

SHOP = "https://shop.example"
CATALOGUES = {
    "de.json": {"empty": "Bitte unterschreiben.", "empty.finger": "Bitte mit dem Finger."},
    "de-CH.json": {"empty": "Bitte unterschriibe."},
    "en.json": {"refer": "Please see the cashier."},
}


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    """An embedded gateway that a file's tests share, each with users of its own."""
    folder = tmp_path_factory.mktemp("gateway")
    (folder / "messages").mkdir()
    for name, catalogue in CATALOGUES.items():
        (folder / "messages" / name).write_text(json.dumps(catalogue))
    options = ["--origins", f"{SHOP}, http://localhost:3000", "--messages", folder / "messages"]
    with running_gateway(folder, *options) as running:
        yield running
