"""The parts of the Kafka runner that need no broker: assignment and merging."""

from hypothesis import given, settings
from hypothesis import strategies as st

from inkgate_schemas.topics import DAY_MS
from inkgate_streams.kafka.assignor import UP_TO_DATE, Holdings, assign_partitions
from inkgate_streams.kafka.merging import Queue, merge
from inkgate_streams.stages.records import Record

YEAR_MS = 365 * DAY_MS


def caught_up(shares):
    return {
        name: Holdings(share.active, dict.fromkeys(share.active + share.standby, UP_TO_DATE))
        for name, share in shares.items()
    }


@settings(max_examples=300)
@given(
    partitions=st.integers(1, 12),
    standbys=st.integers(0, 2),
    changes=st.lists(st.sampled_from("abcdef"), max_size=10),
)
def test_workers_come_and_go_and_no_partition_moves_to_a_cold_copy(partitions, standbys, changes):
    workers = {"first": Holdings()}
    for name in changes:
        if workers.pop(name, None) is None:
            workers[name] = Holdings()
        for _ in range(3):
            shares = assign_partitions(workers, partitions, standbys)
            assert sorted(n for share in shares.values() for n in share.active) == [
                *range(partitions)
            ]
            warm = {number for held in workers.values() for number in held.copies}
            for owner, share in shares.items():
                assert warm.intersection(share.active) <= workers[owner].copies.keys()
                assert set(share.active).isdisjoint(share.standby)
            workers = caught_up(shares)
        loads = [len(share.active) for share in shares.values()]
        assert max(loads) - min(loads) <= 1
        assert not any(share.promised for share in shares.values())
        copies = sum(len(share.standby) for share in shares.values())
        assert copies == partitions * min(standbys, len(workers) - 1)


def test_after_all_workers_restart_each_partition_goes_to_its_freshest_copy():
    workers = {"a": Holdings([], {0: 10, 1: 99}), "b": Holdings([], {0: 20, 1: 98})}
    shares = assign_partitions(workers, 2, 1)
    assert (shares["a"].active, shares["b"].active) == ([1], [0])


def queue(name, *times, end=0):
    made = Queue(is_commands=name == "command", position=len(times), end=end)
    made.extend([Record(name, 0, n, time_ms, None, b"{}") for n, time_ms in enumerate(times)])
    return made


def merged(*queues):
    return [(record.topic, record.timestamp) for record in merge(queues, latest_ms=1000)]


def test_commands_fall_between_samples_by_time_and_after_those_of_the_same_time():
    assert merged(queue("sample", 10, 20, 21), queue("command", 20)) == [
        *[("sample", 10), ("sample", 20)],
        *[("command", 20), ("sample", 21)],
    ]


def test_no_input_passes_records_of_another_that_are_not_fetched_yet():
    assert merged(queue("sample", 10, end=2), queue("command", 20)) == [("sample", 10)]
    assert merged(queue("sample", 30), queue("command", end=1)) == []


def test_no_command_passes_a_sample_that_a_wrong_clock_has_stamped():
    taken = merged(queue("sample", YEAR_MS, 15), queue("command", 20))
    assert [topic for topic, _ in taken] == ["sample", "sample", "command"]
