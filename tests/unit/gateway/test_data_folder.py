"""What a gateway with the embedded gate keeps on its disk, and what it does not."""

import resource
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException
from itertools import count

import pytest

from inkgate_core.synthetic import SyntheticSigner
from inkgate_schemas.errors import InkgateError
from inkgate_streams.gateway.data_folder import FORMAT_KEY, open_data_folder
from tests.rig.gateway import running_gateway
from tests.rig.processes import inkgate, wait_until
from tests.tills import DOT

INK = SyntheticSigner(1).sign(0, 0)


def is_on_disk(folder, text):
    while True:
        with suppress(FileNotFoundError):  # A file was rewritten meanwhile.
            return any(text.encode() in p.read_bytes() for p in folder.rglob("*") if p.is_file())


def test_whatever_was_answered_survives_kill_9(tmp_path):
    answers = {}

    def keep_signing(user):
        with suppress(OSError, HTTPException):
            for number in count():
                answers[user, f"s{number}"] = gateway.sign(f"s{number}", DOT, user).body

    with running_gateway(tmp_path) as gateway, ThreadPoolExecutor(8) as threads:
        gateway.sign("s", INK, "kept")
        signing = threads.map(keep_signing, "abcdefgh")
        try:
            wait_until(lambda: len(answers) > 100, "answers")
        finally:
            gateway.process.kill()
        list(signing)
    with running_gateway(tmp_path) as gateway:
        for (user, signature_id), answer in answers.items():
            assert gateway.sign(signature_id, INK, user).status == 409
            assert gateway.sign(signature_id, DOT, user).body == answer
        assert gateway.command("kept", "show").body["user"]["pool"][0]["x"] == INK.x


def test_erasure_clears_the_files_and_a_guests_signature_never_reaches_them(gateway):
    folder = gateway.key_file.with_name("data")
    gateway.sign("a-guests-signature", INK, token=gateway.token(name="a-guests-till"))
    gateway.sign("her-signature", INK, "her-customer-id", gateway.token(name="her-till"))
    hers = ["her-signature", "her-till"]  # Her id stays for a day, in the feed's withdrawal.
    assert not is_on_disk(folder, "a-guests-signature")
    assert all(is_on_disk(folder, text) for text in hers)
    assert gateway.command("her-customer-id", "erase").body["outcome"] == "applied"
    wait_until(lambda: not any(is_on_disk(folder, text) for text in hers), "the files to clear")
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_a_user_expires_with_no_traffic(tmp_path):
    with running_gateway(tmp_path, "--expiry-days", 2 / 86_400) as gateway:
        assert gateway.sign("his-signature", INK, "u").body["decision"] == "accept"
        wait_until(lambda: not is_on_disk(tmp_path / "data", "his-signature"), "the expiry")
        assert gateway.command("u", "show").body["outcome"] == "unknown_user"


def test_a_folder_serves_one_gateway_at_a_time(gateway):
    options = ["--key", gateway.key_file, "--data-dir", gateway.key_file.with_name("data")]
    done = inkgate("serve", *options, "--port", 0, check=False)
    assert (done.returncode, "lock" in done.stderr.lower()) == (1, True)
    assert gateway.sign("after", INK, "u").status == 200


def test_a_folder_from_a_later_release_is_refused(tmp_path):
    with open_data_folder(tmp_path) as store:
        store.apply({FORMAT_KEY: b"%d" % (int(store.get(FORMAT_KEY)) + 1)})
    with pytest.raises(InkgateError, match="later release"), open_data_folder(tmp_path):
        pass


def test_a_write_that_the_disk_refuses_is_never_answered_as_judged(tmp_path):
    with running_gateway(tmp_path) as gateway:
        assert gateway.sign("a", INK, "u").status == 200
        resource.prlimit(gateway.process.pid, resource.RLIMIT_FSIZE, (2048, 2048))
        assert gateway.sign("b", INK, "u").status == 503
        assert gateway.process.wait(60) == 1
        assert gateway.log().splitlines()[-1].startswith("inkgate: Cannot use the store")
