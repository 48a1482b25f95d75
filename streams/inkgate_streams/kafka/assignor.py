"""Which worker owns each partition, and which stand by.

Faust's assignor hands partitions to a new worker at once, and they go unanswered while it reads
their state. This one leaves a partition where its state is until the newcomer has caught up.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec
from aiokafka.coordinator.protocol import (
    ConsumerProtocolMemberAssignment,
    ConsumerProtocolMemberMetadata,
)

UP_TO_DATE = 2**62


class Holdings(msgspec.Struct):
    """What a worker has: the partitions that it owns, and the changelog offset of each copy.

    A worker of release 0.2 declares no `settings`, and as the leader passes none on.
    """

    active: list[int] = []
    copies: dict[int, int] = {}
    settings: dict[str, Any] = {}


class Assignment(msgspec.Struct):
    """What a worker is given. Once its `promised` standbys have caught up, it asks for them.

    `settings` has each different set of them that the group's workers have declared.
    """

    active: list[int] = []
    standby: list[int] = []
    promised: list[int] = []
    settings: list[dict[str, Any]] = []


def assign_partitions(
    workers: Mapping[str, Holdings], partitions: int, standbys: int
) -> dict[str, Assignment]:
    """Share partitions evenly, moving as few as possible and none to a copy that is behind."""
    declared = {msgspec.json.encode(held.settings): held.settings for held in workers.values()}
    shares = {name: Assignment(settings=[*declared.values()]) for name in sorted(workers)}
    for number, due in sorted(_balanced(workers, partitions).items()):

        def readiness(name: str, number: int = number, due: str = due) -> tuple[object, ...]:
            held, load = workers[name], len(shares[name].active)
            return held.copies.get(number, 0), name == due, number in held.active, -load

        owner = max(shares, key=readiness)
        shares[owner].active.append(number)
        if due != owner:
            shares[due].promised.append(number)
        others = sorted(
            (name for name in shares if name != owner),
            key=lambda name: (-workers[name].copies.get(number, 0), len(shares[name].standby)),
        )
        for name in {*others[:standbys], due} - {owner}:
            shares[name].standby.append(number)
    return shares


def _balanced(workers: Mapping[str, Holdings], partitions: int) -> dict[int, str]:
    """Give each partition the worker that it should end up with."""
    least, larger_shares = divmod(partitions, len(workers))
    # Among equal claims the order is fixed, so that a promise is kept in the next rebalance.
    claims = sorted(
        (number not in held.active, -held.copies.get(number, 0), number, name)
        for name, held in workers.items()
        for number in range(partitions)
    )
    due: dict[int, str] = {}
    load: Counter[str] = Counter()
    for *_, number, name in claims:
        if number not in due and load[name] < least + bool(larger_shares):
            due[number] = name
            load[name] += 1
            larger_shares -= load[name] > least
    return due


class Assignor:
    """The consumer group's assignment strategy. `share` is this worker's latest assignment."""

    name = "inkgate"

    def __init__(self, holdings: Callable[[], Holdings], partitions: int, standbys: int) -> None:
        self._holdings = holdings
        self._partitions = partitions
        self._standbys = standbys
        self.share = Assignment()

    def metadata(self, topics: Iterable[str]) -> ConsumerProtocolMemberMetadata:
        """Tell the group's leader what this worker has."""
        return ConsumerProtocolMemberMetadata(0, [*topics], msgspec.json.encode(self._holdings()))

    def assign(self, cluster: object, members: Mapping[str, Any]) -> dict[str, Any]:
        """Share out the partitions, as the group's leader."""
        workers = {
            name: msgspec.json.decode(member.user_data, type=Holdings)
            for name, member in members.items()
        }
        return {
            name: ConsumerProtocolMemberAssignment(
                0,
                [(topic, share.active) for topic in members[name].subscription],
                msgspec.json.encode(share),
            )
            for name, share in assign_partitions(workers, self._partitions, self._standbys).items()
        }

    def on_assignment(self, assignment: ConsumerProtocolMemberAssignment) -> None:
        """Take this worker's share."""
        self.share = msgspec.json.decode(assignment.user_data, type=Assignment)
