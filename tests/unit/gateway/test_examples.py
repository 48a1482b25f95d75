"""The manual's examples for the gateway work as they are printed."""

import json
import subprocess

from inkgate_streams.gateway.messages import Messages
from tests.manual import examples
from tests.programs import program
from tests.rig.gateway import EMPTY


def test_the_curl_example_gets_an_answer(gateway, tmp_path):
    program("curl")
    (tmp_path / "till-3.token").write_text(gateway.token(name="till-3") + "\n")
    example = examples("docs/tills.md", "sh")[1].replace("http://127.0.0.1:8480", gateway.url)
    answer = json.loads(subprocess.check_output(["sh", "-c", example], cwd=tmp_path))
    assert (answer["signature_id"], answer["decision"]) == ("s42", "reacquire")


def test_a_back_end_can_make_a_token_for_one_customer(gateway):
    exec(*examples("docs/gateway.md", "python"), names := {})
    token = names["token_for"](gateway.key_file.read_text(), "ivy")
    assert [gateway.sign("s", EMPTY, user, token).status for user in ("ivy", "jo")] == [200, 403]


def test_the_example_catalogue_loads(tmp_path):
    (tmp_path / "de.json").write_text(*examples("docs/gateway.md", "json"), "utf-8")
    assert "Stift" in Messages(tmp_path).find("stray_touch", "pen", "de")[1]
