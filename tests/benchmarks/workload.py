"""Real signatures for the benchmarks: SVC 2004 Task 2, with each signer standing for many users."""

import os
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from inkgate_core.corpus import read_corpus
from inkgate_schemas.capture import pen_events

# After these, nearly every user's pool is full; the rest are measured.
FILLING, MEASURED = range(13), range(13, 20)


def task_2():
    if not os.environ.get("INKGATE_TEST_DATA"):
        raise SystemExit("Set INKGATE_TEST_DATA to a folder that has svc2004/Task2.zip")
    return Path(os.environ["INKGATE_TEST_DATA"], "svc2004", "Task2.zip")


@cache
def inks(length=1):
    """Each signer's genuine signatures. A long one is as many signers' signatures in a row."""
    usual = [[specimen.ink for specimen in s.genuine] for s in read_corpus(task_2()).signers]
    return [
        [
            _in_a_row([usual[(n + k) % len(usual)][take] for k in range(length)])
            for take in range(20)
        ]
        for n in range(len(usual))
    ]


def signature(user, take, by="stroke", length=1):
    """The events of one of a user's twenty signatures."""
    own = inks(length)[user % len(inks(length))]
    ids = {"user_id": f"user-{user}", "signature_id": f"s{take}", "device_id": f"till-{user % 50}"}
    return pen_events(own[take], **ids, by=by, session_id=str(take // 10))


def events(users, takes, by="stroke", length=1):
    for take in takes:
        for user in range(users):
            yield from signature(user, take, by, length)


def _in_a_row(parts):
    whole = replace(
        parts[0], **{c: [*getattr(parts[0], c)] for c in ("t", "x", "y", "stroke", "pressure")}
    )
    for part in parts[1:]:
        for column, gap in (("t", 200), ("x", 300), ("stroke", 1)):
            so_far, values = getattr(whole, column), getattr(part, column)
            shift = max(so_far) + gap - min(values)
            so_far += [value + shift for value in values]
        whole.y += part.y
        whole.pressure += part.pressure
    return whole
