"""A second shop joins a deployment that has state, by importing its backup."""

import time

import pytest

from inkgate_streams.backups.data_folder import back_up_folder
from inkgate_streams.backups.encryption import Identity
from inkgate_streams.backups.file import Destination
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.gateway.data_folder import open_data_folder
from tests.rig.gateway import running_gateway
from tests.rig.processes import inkgate
from tests.tills import triplet, visit


def enrol(folder, *users):
    with open_data_folder(folder) as store:
        events = [event for user in users for event in visit(range(3), user)]
        EmbeddedGate(store=store).send(events, time.time_ns() // 10**6)


@pytest.fixture
def importing(tmp_path):
    """The command that imports an encrypted backup of anna and bert."""
    key = Identity.generate()
    (tmp_path / "key").write_text(str(key))
    enrol(tmp_path / "shop", "anna", "bert")
    back_up_folder(tmp_path / "shop", Destination(tmp_path / "file", [key.to_public()]))
    return "import", tmp_path / "file", "--identity", tmp_path / "key"


def test_a_backup_joins_those_who_are_there_and_leaves_the_erased_out(importing, tmp_path):
    (erasures := tmp_path / "erasures.csv").write_text("user_id,on\nbert,today\n")
    enrol(tmp_path / "chain" / "data", "cy")
    with running_gateway(tmp_path / "chain") as gateway:
        support, verifier = gateway.token("support"), gateway.token("verifier")
        for outcome in ("applied", "unchanged"):
            done = inkgate(
                *importing,
                "--erasures",
                erasures,
                INKGATE_GATEWAY=gateway.url,
                INKGATE_TOKEN=support,
            )
            lines = [line.split("\t") for line in done.stdout.splitlines()]
            assert [(line[0], line[2]) for line in lines] == [(outcome, "anna")] * 3
        for user in ("anna", "cy"):
            ready = gateway.call(f"/v1/users/{user}/triplet", verifier).body
            assert triplet(ready) == ["s0", "s1", "s2"]
        assert gateway.call("/v1/users/bert", support).status == 404


def test_nothing_is_sent_without_a_list_of_erasures_that_can_be_read(importing, tmp_path):
    (bad := tmp_path / "list").write_text("cy\nanna,bert\n")
    for options, cause in [
        ((), "--no-erasures"),
        (("--erasures", bad), "Line 2"),
        (("--erasures", bad, tmp_path / "shop"), "only to backups"),
    ]:
        done = inkgate(*importing, "--print", *options, check=False)
        assert (done.returncode, done.stdout) == (1, "")
        assert cause in done.stderr
    assert len(inkgate(*importing, "--print", "--no-erasures").stdout.splitlines()) == 6
