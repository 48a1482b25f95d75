"""Writes the contract as AsyncAPI 3, OpenAPI and JSON Schemas, from the types and the topics.

Run `python -m inkgate_schemas.asyncapi schemas` after changing either.
"""

import json
import sys
from pathlib import Path
from typing import Any

import msgspec

from inkgate_schemas import topics
from inkgate_schemas.events import SCHEMA_VERSION, SIGNATURE_COMMANDS
from inkgate_schemas.openapi import openapi_document

Json = dict[str, Any]

PUBLIC = {topic: topic.event for topic in (*topics.INPUTS, *topics.OUTPUTS) if topic.event}
KAFKA_BINDING_VERSION = "0.5.0"
TOMBSTONE = "Withdrawal"


def contract_files() -> dict[str, str]:
    """The text of each generated file, by its path under schemas/."""
    documents = {"asyncapi.json": asyncapi_document(), "openapi.json": openapi_document()}
    for topic in PUBLIC:
        documents[f"json/{topic.name}.schema.json"] = json_schema(topic)
    return {path: json.dumps(document, indent=2) + "\n" for path, document in documents.items()}


def json_schema(topic: topics.Topic) -> Json:
    """The schema of a public topic's values."""
    schemas = _schemas([topic], "#/$defs/{name}")
    root: Json = schemas.pop(PUBLIC[topic].__name__)
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | root | ({"$defs": schemas} if schemas else {})


def asyncapi_document() -> Json:
    """The gate as an AsyncAPI application: what it receives, and what it sends."""
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "inkgate",
            "version": str(SCHEMA_VERSION),
            "description": (
                "A quality gate for handwritten signatures. Keys are UTF-8, partitioned by Java's"
                " murmur2. Readers ignore unknown fields. Each output is written once, for"
                " readers with `isolation.level=read_committed`."
            ),
            "license": {"name": "Apache-2.0"},
        },
        "defaultContentType": "application/json",
        "servers": {
            "broker": {
                "host": "{broker}",
                "protocol": "kafka",
                "variables": {"broker": {"default": "127.0.0.1:9092"}},
            }
        },
        "channels": {topic.name: _channel(topic) for topic in PUBLIC},
        "operations": {
            f"{action}-{topic.name}": {
                "action": action,
                "channel": {"$ref": f"#/channels/{topic.name}"},
            }
            for action, group in (("receive", topics.INPUTS), ("send", topics.OUTPUTS))
            for topic in group
        },
        "components": {"schemas": _schemas(list(PUBLIC), "#/components/schemas/{name}")},
    }


def _schemas(public: list[topics.Topic], ref_template: str) -> Json:
    _, schemas = msgspec.json.schema_components(
        [PUBLIC[topic] for topic in public], ref_template=ref_template
    )
    # msgspec sees neither the rules in __post_init__, nor that defaults are always sent.
    for topic in public:
        schema = schemas[PUBLIC[topic].__name__]
        if topic in topics.OUTPUTS:
            schema["required"] = ["schema_version", *schema["required"]]
        if topic is topics.COMMANDS:
            schema["if"] = {"properties": {"command": {"enum": [*SIGNATURE_COMMANDS]}}}
            schema["then"] = {
                "required": ["signature_id"],
                "properties": {"signature_id": {"type": "string"}},
            }
            schema["else"] = {
                "if": {"properties": {"command": {"const": "import"}}},
                "then": {
                    "required": ["signature"],
                    "properties": {"signature": {"type": "object"}},
                },
            }
    return schemas


def _channel(topic: topics.Topic) -> Json:
    name = PUBLIC[topic].__name__
    messages = {name: _message(topic, {"$ref": f"#/components/schemas/{name}"})}
    if topic is topics.ENROL_READY:
        version = {"type": "string", "pattern": "^[0-9]+$"}
        messages[TOMBSTONE] = _message(topic, {"type": "null"}) | {
            "summary": "A tombstone: the user no longer has a triplet.",
            "headers": {"type": "object", "properties": {topics.VERSION_HEADER: version}},
        }
    configuration = {**topic.config, "cleanup.policy": [topic.config["cleanup.policy"]]}
    return {
        "address": topic.under("{prefix}"),
        "summary": topic.summary,
        "parameters": {"prefix": {"default": topics.DEFAULT_PREFIX}},
        "messages": messages,
        "bindings": _kafka(topicConfiguration=configuration),
    }


def _message(topic: topics.Topic, payload: Json) -> Json:
    key = {"type": "string", "description": f"The `{topic.key}`."}
    if topic is topics.DEAD_LETTER:
        key["description"] = "The refused record's key, if it had one."
    return {"payload": payload, "bindings": _kafka(key=key)}


def _kafka(**binding: Json) -> Json:
    return {"kafka": {**binding, "bindingVersion": KAFKA_BINDING_VERSION}}


def main(folder: Path) -> None:
    """Write the files."""
    for path, text in contract_files().items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8", newline="\n")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python -m inkgate_schemas.asyncapi FOLDER")
    main(Path(sys.argv[1]))
