"""The line of JSON in which `replay` and `watch` print a record."""

import orjson


def output_line(topic: str, key: bytes | None, value: bytes | None) -> bytes:
    """Word a record whose value is JSON, or a tombstone."""
    line = {
        "topic": topic,
        "key": None if key is None else key.decode(errors="replace"),
        "value": None if value is None else orjson.Fragment(value),
    }
    return orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)
