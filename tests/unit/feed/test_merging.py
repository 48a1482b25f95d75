"""One partition's two logs, merged as they become visible."""

import random
from collections import deque

import pytest

from inkgate_schemas.codec import encode
from inkgate_streams.gateway.outputs.merging import Fetched, Place, Window, merge
from inkgate_streams.gateway.outputs.pages import Page
from inkgate_streams.gateway.problems import ProblemError


def signature(number, named=None, time_ms=0):
    return Fetched(number, time_ms, "ann", encode({"triplet_version": named}), number, 0)


def triplet(number, version=1, time_ms=0, value=b"{}"):
    return Fetched(number, time_ms, "ann", value, number, version)


def merged(place, signatures, triplets, is_whole=True):
    windows = [Window(100, deque(own), is_whole=is_whole) for own in (signatures, triplets)]
    merge(place, *windows, page := Page(100))
    return "".join(event.kind[0] for event in page.events)


@pytest.mark.parametrize("seed", range(20))
def test_the_order_is_the_gates_whichever_log_shows_a_commit_first(seed):
    chance = random.Random(seed)
    kinds = "".join(chance.choices("st", k=30))
    logs = [
        deque(make(number) for number, own in enumerate(kinds, 1) if own == kind)
        for kind, make in (("s", signature), ("t", triplet))
    ]
    place, page = Place([0, 0]), Page(100)
    windows = [Window(100), Window(100)]
    while any(logs):
        log, window = chance.choice([*zip(logs, windows, strict=True)])
        window.records += [log.popleft() for _ in range(min(len(log), chance.randint(0, 3)))]
        window.is_whole = not log
        merge(place, *windows, page)
    assert "".join(event.kind[0] for event in page.events) == kinds


def test_a_record_waits_while_an_earlier_one_may_still_appear_in_the_other_log():
    assert merged(Place([0, 0], number=5), [signature(5), signature(7)], [], is_whole=False) == "s"


def test_a_record_that_was_compacted_away_is_missed_unless_that_was_before_the_reader_began():
    logs = [signature(5), signature(7)], [triplet(8)]
    assert merged(Place([0, 0], backlog=[8, 9]), *logs) == "sst"
    with pytest.raises(ProblemError, match="no longer kept"):
        merged(Place([0, 0]), *logs)


def test_signatures_that_expired_before_the_reader_began_are_not_missed():
    assert merged(Place([9, 0], backlog=[9, 4]), [signature(9)], [triplet(3)]) == "ts"


def test_a_transaction_that_was_cut_by_skipping_to_the_end_is_not_missed():
    place = Place([0, 0], backlog=[6, 0], has_skipped=True)
    assert merged(place, [signature(5), signature(7)], []) == "ss"


def test_records_without_numbers_are_ordered_by_the_versions_that_signatures_name():
    signatures = [signature(0, named, 50) for named in (None, 1, 1, 2)] + [signature(0, None, 90)]
    triplets = [triplet(0, 1, 51), triplet(0, 2, 51), triplet(0, 3, 70, value=None)]
    assert merged(Place([0, 0]), signatures, triplets) == "stsstsws"
