"""The Java client as an adopter installs it, the example of docs/java.md, and the queue's files."""

import base64
import json
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
import trustme

from tests.browser import SIGNER
from tests.clients.link import DOWN, poor_link
from tests.clients.tills import JavaTill, java_class_path
from tests.manual import examples
from tests.programs import program
from tests.rig.gateway import running_gateway
from tests.rig.processes import environment
from tests.unit.formats.writers import strokes

INK = SIGNER.sign()
POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>shop</groupId><artifactId>counter</artifactId><version>1</version>
  <properties><maven.compiler.release>11</maven.compiler.release></properties>
  <dependencies>{}</dependencies>
  <build><plugins><plugin>
    <artifactId>maven-compiler-plugin</artifactId><version>3.14.1</version>
  </plugin></plugins></build>
</project>"""


@pytest.fixture
def till(tmp_path):
    running = JavaTill(tmp_path)
    yield running
    running.stop()


def point_array(ink):
    return b"".join(
        b"".join(struct.pack("<HH", round(x), round(max(ink.y) - y)) for _, x, y, _ in stroke)
        + b"\xff" * 4
        for stroke in strokes(ink)
    )


def test_the_manuals_till_builds_with_maven_and_works(tmp_path, gateway):
    class_path, sources = java_class_path("target/classes"), tmp_path / "src/main/java"
    sources.mkdir(parents=True)
    example = examples("docs/java.md", "java")[0]
    (sources / "Counter.java").write_text(example.replace("http://127.0.0.1:8480", gateway.url))
    (tmp_path / "pom.xml").write_text(POM.format(*examples("docs/java.md", "xml")))
    subprocess.run([program("mvn"), "--offline", "-B", "-q", "compile"], cwd=tmp_path, check=True)

    def run(role):
        command = [program("java"), "-cp", class_path, "Counter"]
        variables = environment(TOKEN=gateway.token(role))
        return subprocess.check_output(command, input=point_array(INK), cwd=tmp_path, env=variables)

    assert run("till") == b"ACCEPT: Thank you.\n"
    assert run("verifier").startswith(b"For staff: the signature was not delivered. UNSENT")


def test_the_manuals_android_view_drops_a_palm_however_far_it_slid(tmp_path):
    view = Path(__file__).with_name("AndroidView.java").read_text()
    source = tmp_path / "AndroidView.java"
    source.write_text(view.replace("// EXAMPLE", examples("docs/java.md", "java")[1]))
    beside_a_palm = ["0,0,0,0", "5,1,0,0,100", "2,0,0,20,900", "6,1,32,20,900", "1,0,0,20"]
    palm_alone = ["0,0,0,300", "2,0,0,800", "3,0,32,800"]
    cut_short = ["0,0,0,40", "2,0,0,60", "3,0,0,60"]
    command = [program("java"), "-cp", java_class_path(), source]
    ink = json.loads(subprocess.check_output([*command, *beside_a_palm, *palm_alone, *cut_short]))
    assert (ink["x"], ink["stroke"]) == ([0, 20, 40, 60], [0, 0, 1, 1])


def test_a_terminals_data_is_judged_as_it_comes_and_with_no_rate(till, gateway, user):
    points = point_array(INK)
    pax = "".join(f"{x},{y}^" for x, y in struct.iter_unpack("<HH", points))
    pax = pax.replace("65535,65535", "0,65535") + "~"
    forms = [
        {"bytes": base64.b64encode(points).decode()},
        {"bytes": base64.b64encode(pax.encode()).decode()},
        {"text": pax},
        {"text": points.hex(), "format": "point-array"},
    ]
    till.open(gateway.url, gateway.token())
    for number, form in enumerate(forms):
        answer = till.call("send", userId=f"{user}{number}", **form)
        assert answer["outcome"] == "accept", answer
        (verdict,) = gateway.command(f"{user}{number}", "show").body["user"]["verdicts"]
        assert "untimed" in verdict["notes"]
    # Every blank pad gives the same bytes, which are no earlier customer's ink.
    for name in ("ann", "bob"):
        blank = till.call("send", userId=user + name, bytes="/////w==", format="point-array")
        assert (blank["reason"], blank["askAgain"]) == ("empty", True)
    unread = till.call("send", userId=user, text="Signature capture failed")
    assert (unread["outcome"], till.call("size")) == ("unsent", 0)
    assert "format" in unread["error"]


def test_queued_ink_is_private_and_gone_once_sent_and_damage_costs_one_file(till, gateway, user):
    with poor_link(gateway) as link:
        link.fault = DOWN
        till.open(link.url, token := gateway.token(), timeoutMs=150)
        ids = [till.send(SIGNER.sign(0, take), userId=user)["signatureId"] for take in range(2)]
        till.call("close")
        damaged, whole = sorted(till.queue.iterdir())
        assert [path.stat().st_mode & 0o066 for path in (till.queue, whole)] == [0, 0]
        assert token not in whole.read_text()
        damaged.write_bytes(damaged.read_bytes()[:100])
        shutil.copy(whole, f"{whole}.part")
        link.fault = None
        till.restart()
        till.call("flush")
    assert list(till.queue.iterdir()) == []
    assert link.sent[-1]["signature_id"] == ids[1]
    assert till.call("problems") == [f"Signature {ids[0]} was damaged, and was deleted unsent"]


def test_https_works_only_with_an_authority_that_the_till_trusts(till, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    certificate = authority.issue_cert("127.0.0.1")
    certificate.private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    with running_gateway(tmp_path, "--https-cert", tmp_path / "server.pem") as gateway:
        till.open(gateway.url, gateway.token(), authority=str(tmp_path / "ca.pem"))
        assert till.send(INK)["outcome"] == "accept"
        till.open(gateway.url, gateway.token(), timeoutMs=1000)
        assert till.send(INK)["outcome"] == "unsent"
