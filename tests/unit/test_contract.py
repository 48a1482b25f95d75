"""The published contract matches the event types, and what the gate really sends."""

import json

import numpy as np
import pytest
from jsonschema import Draft202012Validator

from inkgate_core.synthetic import FAULTS, JUNK, SyntheticSigner
from inkgate_schemas import topics
from inkgate_schemas.asyncapi import PUBLIC, asyncapi_document, contract_files
from inkgate_schemas.capture import pen_events
from inkgate_schemas.codec import Decoder, InvalidEventError, encode
from inkgate_schemas.events import Command
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.stages.records import Record
from tests.programs import REPOSITORY, run_node

SCHEMAS = REPOSITORY / "schemas"
PARSE = """
const {Parser} = require("@asyncapi/parser");
new Parser().parse(require("fs").readFileSync(process.argv[1], "utf8")).then(result => {
    const problems = result.diagnostics.filter(d => d.severity <= 1).map(d => d.message);
    const channels = result.document?.channels().all().map(channel => channel.id());
    console.log(JSON.stringify({problems, channels}));
});
"""
EVENT = {"user_id": "u", "signature_id": "s", "device_id": "d", "seq": 0}


def validator(topic):
    schema = json.loads((SCHEMAS / "json" / f"{topic.name}.schema.json").read_text())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_the_published_files_are_those_that_the_types_generate():
    paths = [*SCHEMAS.glob("*.json"), *SCHEMAS.glob("json/*")]
    published = {path.relative_to(SCHEMAS).as_posix(): path.read_text() for path in paths}
    assert published == contract_files(), "run: python -m inkgate_schemas.asyncapi schemas"


def test_asyncapis_own_parser_accepts_the_document():
    parsed = json.loads(run_node(PARSE, "@asyncapi/parser", SCHEMAS / "asyncapi.json"))
    assert parsed == {"problems": [], "channels": [topic.name for topic in PUBLIC]}


def test_that_parser_would_notice_a_fault(tmp_path):
    document = asyncapi_document()
    del document["components"]["schemas"]["Reference"]
    (tmp_path / "faulty.json").write_text(json.dumps(document))
    assert json.loads(run_node(PARSE, "@asyncapi/parser", tmp_path / "faulty.json"))["problems"]


def test_everything_that_the_gate_sends_fits_its_schema():
    signer, rng, gate = SyntheticSigner(3), np.random.default_rng(0), EmbeddedGate(unread=())
    inks = [signer.sign(0, take) for take in range(6)]
    inks += [spoil(inks[0], rng) for spoil in (JUNK | FAULTS).values()]
    events = [
        event
        for number, ink in enumerate(inks)
        for event in pen_events(ink, user_id="u", signature_id=f"s{number}", device_id="d")
    ]
    for event in events:
        validator(topics.PEN_SAMPLES).validate(json.loads(encode(event)))
    sent = gate.send(events[:-1]) + gate.finish() + gate.send([Command("u", "erase")])
    for offset, value in enumerate([b"{", None], start=1000):
        sent += gate.feed([Record("inkgate.pen-samples", 0, offset, 0, None, value)])

    assert {record.topic for record in sent} == set(topics.OUTPUTS)
    for record in sent:
        if record.value is None:
            assert record.topic is topics.ENROL_READY
            assert dict(record.headers)[topics.VERSION_HEADER].isdigit()
        else:
            validator(record.topic).validate(json.loads(record.value))


@pytest.mark.parametrize(
    ("topic", "event", "valid"),
    [
        (topics.PEN_SAMPLES, EVENT | {"x": [1], "y": [2.5], "stroke": [0], "other": {}}, True),
        (topics.PEN_SAMPLES, EVENT | {"seq": -1}, False),
        (topics.PEN_SAMPLES, EVENT | {"x": ["1"]}, False),
        (topics.PEN_SAMPLES, EVENT | {"user_id": ""}, False),
        (topics.PEN_SAMPLES, EVENT | {"y_axis": "left"}, False),
        (topics.COMMANDS, {"user_id": "u", "command": "erase"}, True),
        (topics.COMMANDS, {"user_id": "u", "command": "revoke", "signature_id": "s"}, True),
        (topics.COMMANDS, {"user_id": "u", "command": "revoke"}, False),
        (topics.COMMANDS, {"user_id": "u", "command": "confirm", "signature_id": None}, False),
    ],
)
def test_the_schemas_and_the_decoder_agree_on_input(topic, event, valid):
    try:
        decoded = bool(Decoder(topic.event).decode(encode(event)))
    except InvalidEventError:
        decoded = False
    assert decoded == validator(topic).is_valid(event) == valid
