"""What the customer is told, and in which language."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inkgate_schemas.errors import InkgateError
from inkgate_schemas.reasons import ENGLISH, Reason
from inkgate_streams.gateway.messages import Messages
from tests.rig.gateway import EMPTY


@pytest.mark.parametrize(
    ("accepted", "pointer", "language", "text"),
    [
        ("", None, "en", ENGLISH["empty"]),
        ("fr, *;q=0.5", None, "en", ENGLISH["empty"]),
        ("de;q=0", None, "en", ENGLISH["empty"]),
        ("de;q=0.5, en-GB", None, "en", ENGLISH["empty"]),
        ("fr, DE-at;q=0.9, en;q=0.8", "pen", "de", "Bitte unterschreiben."),
        ("de", "touch", "de", "Bitte mit dem Finger."),
        ("de-CH", "finger", "de-ch", "Bitte unterschriibe."),
    ],
)
def test_a_message_follows_the_language_and_the_pointer(gateway, accepted, pointer, language, text):
    reply = gateway.sign("s", EMPTY, headers={"Accept-Language": accepted}, pointer=pointer)
    assert (reply.headers["Content-Language"], reply.body["message"]) == (language, text)


@pytest.mark.parametrize("pointer", [None, "mouse", "finger", "pen"])
def test_english_says_finger_or_pen_only_when_that_is_known(pointer):
    said = " ".join(Messages().find(code, pointer, "")[1] for code in (*Reason, "refer"))
    assert set(re.findall(r"\b(finger|pen)\b", said)) == {pointer} & {"finger", "pen"}


def test_a_rewording_replaces_every_shipped_form_of_that_message_alone(tmp_path):
    (tmp_path / "en.json").write_text('\ufeff{"jolt": "Once more, please."}', "utf-8")
    assert Messages(tmp_path).find("jolt", "pen", "en") == ("en", "Once more, please.")
    assert Messages(tmp_path).find("gaps", "pen", "en") == ("en", ENGLISH["gaps"])


@given(st.text("deDE-,;q=01. *"))
def test_any_header_gets_a_message(header):
    assert Messages().find("refer", None, header) == ("en", ENGLISH["refer"])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("de.json", '{"emtpy": "x"}', "no message `emtpy`"),
        ("de.json", '{"empty": 1}', "`empty` must be a text"),
        ("de.json", '{"jolt": "x", "refer": " "}', "`refer` must be a text"),
        ("de.json", "[]", "Expected `object`"),
        ("my words.json", "{}", "after its language"),
        ("de.txt", "{}", "no message catalogue"),
    ],
)
def test_a_faulty_catalogue_is_refused_at_the_start(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InkgateError, match=cause):
        Messages(tmp_path)
