"""The clients' test vectors agree with the Python side of the contract."""

import json

import msgspec
import pytest

from inkgate_core.formats import parse_json_ink
from inkgate_schemas.http import ERRORS, POST_SIGNATURE, Problem
from tests.clients.tills import vectors


def cases(name):
    return pytest.mark.parametrize("case", vectors(name), ids=lambda case: case["name"])


@cases("pointers")
def test_recorded_ink_is_read_as_it_is(case):
    ink = parse_json_ink(json.dumps(case["ink"]).encode())
    assert (ink.t or [], ink.x, ink.y, ink.stroke) == tuple(
        case["ink"][name] for name in ("t", "x", "y", "stroke")
    )


def test_the_responses_have_the_contracts_bodies():
    for case in vectors("responses"):
        if isinstance(case["body"], dict):
            body = msgspec.convert(
                case["body"], POST_SIGNATURE.answers.get(case["status"], Problem)
            )
            assert case["status"] < 400 or body.error == ERRORS[case["status"]][0]
