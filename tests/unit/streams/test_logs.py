"""The log as lines of JSON."""

import contextvars
import json
import logging
import sys

from inkgate_streams.logs import JsonFormatter, request_id
from tests.rig.processes import inkgate


def formatted(message, **more):
    text = JsonFormatter().format(logging.makeLogRecord({"msg": message, **more}))
    assert "\n" not in text
    return json.loads(text)


def test_a_line_has_the_id_of_its_own_request_only():
    def serving():
        request_id.set('till "7"')
        return formatted("two\nlines", fields={"status": 200})

    line = contextvars.copy_context().run(serving)
    assert (line["message"], line["request_id"], line["status"]) == ("two\nlines", 'till "7"', 200)
    assert "request_id" not in formatted("after")


def test_an_error_is_told_without_its_text():
    ink = str([1234, 5678])
    try:
        raise ValueError(ink)
    except ValueError:
        line = formatted("failed", exc_info=sys.exc_info())
    assert line["error"] == "ValueError"
    assert "test_logs.py" in line["traceback"]
    assert ink not in str(line)


def test_the_error_that_stops_a_worker_is_json_too(tmp_path):
    done = inkgate("run", "--log-format", "json", "--model", tmp_path / "absent", check=False)
    (line,) = map(json.loads, done.stderr.splitlines())
    assert (done.returncode, line["level"]) == (1, "CRITICAL")
    assert "absent" in line["message"]
