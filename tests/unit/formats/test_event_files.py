"""What `replay` reads: JSON Lines, arrays, and the times that set its clock."""

import io
import json

import msgspec
import pytest

from inkgate_schemas.errors import InkgateError
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.event_file import read_events
from inkgate_streams.replay import replay
from tests.programs import REPOSITORY
from tests.tills import signed, visit


def as_dicts(events):
    return [msgspec.to_builtins(event) for event in events]


def as_lines(events):
    return "".join(json.dumps(event) + "\n" for event in events).encode()


def replayed(data, topic=None):
    printed = b"".join(replay(io.BytesIO(data), EmbeddedGate(), "inkgate"))
    outputs = map(json.loads, printed.splitlines())
    return [o["value"] for o in outputs if topic is None or o["topic"] == f"inkgate.{topic}"]


@pytest.mark.parametrize("indent", [None, 1])
def test_an_array_of_events_gives_what_its_lines_give(indent):
    events = as_dicts(visit(range(3)))
    array = ("\r\n" + json.dumps(events, indent=indent)).encode("utf-8-sig")
    assert len(replayed(array, "quality")) == 3
    assert replayed(array) == replayed(as_lines(events))


def test_the_sample_array_gets_one_verdict_and_no_dead_letter():
    data = (REPOSITORY / "tests/unit/cases/events-as-array.json").read_bytes()
    assert [verdict["signature_id"] for verdict in replayed(data, "quality")] == ["s"]
    assert replayed(data, "dead-letter") == []


@pytest.mark.parametrize("write", [as_lines, lambda events: json.dumps(events).encode()])
def test_a_bad_first_event_costs_only_itself(write):
    data = write([[1, 2], *as_dicts(signed(0))])
    assert [letter["source"]["offset"] for letter in replayed(data, "dead-letter")] == [1]
    assert len(replayed(data, "quality")) == 1


@pytest.mark.parametrize(
    ("data", "cause"), [(b'[\n {"seq": 0},\n {"se', "truncated"), ("{}".encode("utf-16"), "UTF-8")]
)
def test_a_file_that_cannot_be_split_gets_one_message(data, cause):
    with pytest.raises(InkgateError, match=cause):
        replayed(data)


def test_a_pipe_may_deliver_one_byte_at_a_time():
    class Slow(io.BytesIO):
        def read1(self, size):
            return super().read1(1)

    batches = read_events(Slow(' \n[{"a": 1}, {}]'.encode("utf-8-sig")))
    assert [event for batch in batches for event in batch] == [(1, b'{"a": 1}'), (2, b"{}")]


@pytest.mark.parametrize(
    ("later", "timed_out"),
    [
        ("2027-01-01T10:00:01Z", False),
        ("2027-01-01T12:00:01+02:00", False),
        ("2027-01-01 10:00:01", False),
        ("2026-01-01T10:00:00Z", False),
        (None, False),
        ("2027-01-01T11:00:00Z", True),
    ],
)
def test_received_at_sets_the_clock_by_which_a_signature_times_out(later, timed_out):
    first, second, *rest = as_dicts(signed(0, by="sample"))
    first["received_at"], second["received_at"] = "2027-01-01T10:00:00Z", later
    [verdict] = replayed(as_lines([first, second, *rest]), "quality")
    assert (verdict["decision"] != "accept") == timed_out


@pytest.mark.parametrize("received_at", ["yesterday", 1_700_000_000, {}])
def test_a_line_whose_received_at_is_no_time_is_a_dead_letter(received_at):
    events = as_dicts(signed(0))
    data = as_lines([events[0] | {"received_at": received_at}, *events])
    [letter] = replayed(data, "dead-letter")
    assert (letter["source"]["offset"], "received_at" in letter["reason"]) == (1, True)
    assert [verdict["decision"] for verdict in replayed(data, "quality")] == ["accept"]
