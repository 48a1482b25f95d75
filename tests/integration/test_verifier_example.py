import asyncio
import subprocess
import sys

import msgspec

from inkgate_core.formats import read_signature
from inkgate_core.synthetic import SyntheticSigner
from inkgate_schemas import topics
from inkgate_schemas.capture import pen_events
from inkgate_schemas.events import Command
from inkgate_schemas.ink import Ink
from inkgate_streams.clients import Connection
from tests.manual import examples
from tests.programs import REPOSITORY
from tests.unit.formats.writers import signature_pad, svc

SIGNER = SyntheticSigner(3)


def test_the_examples_enrol_verify_and_export_until_the_user_is_erased(cluster, tmp_path):
    def verify(data, *options):
        (tmp_path / "probe").write_bytes(data)
        command = [sys.executable, REPOSITORY / "examples/verifier.py", "u", tmp_path / "probe"]
        command += ["--broker", cluster.broker, "--prefix", cluster.prefix, *options]
        done = subprocess.run(command, capture_output=True, text=True)
        return done.returncode, (done.stdout + done.stderr).partition(":")[0].strip()

    def follow_the_manual():
        [code] = examples("docs/verifiers.md", "python")
        exec(code, names := {})
        connection = Connection(broker=cluster.broker, prefix=cluster.prefix)
        asyncio.run(names["keep_templates"](connection, templates, follow=False))
        return list(templates)

    templates = {}
    cluster.worker()
    for take in range(3):
        ink = SIGNER.sign(0, take)
        cluster.send(pen_events(ink, user_id="u", signature_id=f"s{take}", device_id="d"))
    [enrolled] = cluster.wait_for(topics.ENROL_READY, 1)

    assert verify(svc(SIGNER.sign(1, 0)), "--export", tmp_path / "iso") == (0, "match")
    assert verify(svc(SIGNER.forge())) == (1, "no match")
    assert verify(signature_pad(SIGNER.sign())[:-9])[0] == 2
    exported = [read_signature(path) for path in sorted((tmp_path / "iso").iterdir())]
    assert exported == msgspec.convert(enrolled["signatures"], list[Ink])
    assert follow_the_manual() == ["u"]

    cluster.send([Command("u", "erase")])
    cluster.wait_for(topics.ENROL_READY, 2)
    assert verify(svc(SIGNER.sign(1, 0))) == (2, "u is not enrolled")
    assert follow_the_manual() == []
