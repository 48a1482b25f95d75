"""Profiles stay on a worker's own disk, so any of them may be missing after a takeover."""

import random

import pytest

from inkgate_schemas.events import Command
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.stages.keys import is_cached
from inkgate_streams.stages.state import MemoryStore, Overlay
from tests.tills import read, signed, visit


def steps(chance):
    """One user's visits, with a stranger's signatures and commands among them."""
    for take in range(24):
        yield signed(take, signer=chance.choice([1, 1, 1, 99]))
        if chance.random() < 0.3:
            name = chance.choice(["confirm", "revoke", "show"])
            yield [Command("user-1", name, f"s{chance.randint(0, take)}")]


def stored(store):
    return {key: row for key, row in store.rows.items() if not is_cached(key)}


@pytest.mark.parametrize("seed", range(4))
def test_losing_profiles_changes_no_output_and_no_stored_row(seed):
    chance, steady, forgetful = random.Random(seed), EmbeddedGate(), EmbeddedGate()
    lost = 0
    for events in steps(chance):
        assert forgetful.send(events) == steady.send(events)
        cached = [key for key in forgetful.store.rows if is_cached(key) and chance.random() < 0.5]
        forgetful.store.apply(dict.fromkeys(cached))
        lost += len(cached)
    assert lost > 50
    assert stored(forgetful.store) == stored(steady.store)


@pytest.mark.parametrize("command", ["erase", "reset"])
def test_an_owner_without_the_profiles_still_deletes_them_from_a_standby(command):
    former = EmbeddedGate()
    assert len(read(former.send(visit(range(5))))) == 5
    (copy := MemoryStore()).apply(stored(former.store))
    changelog = Overlay(copy)
    EmbeddedGate(store=changelog).send([Command("user-1", command)])
    assert sum(map(is_cached, former.store.rows)) == 5
    former.store.apply(changelog.changes)
    assert not any(map(is_cached, former.store.rows))
