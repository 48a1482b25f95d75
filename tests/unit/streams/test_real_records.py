"""Late ink, archives and the example verifier, on the signers of SVC 2004 Task 2."""

from datetime import timedelta

import pytest

from inkgate_core.corpus import read_corpus
from inkgate_schemas import topics
from inkgate_streams.embedded import EmbeddedGate
from tests.benchmarks.verifier_loop import MODES, returns, takeover
from tests.tills import START, read, signed, triplet
from tests.unit.streams.test_import import NOW_MS, stored


@pytest.fixture(scope="module")
def signers(data_dir):
    return read_corpus(data_dir / "svc2004" / "Task2.zip").signers


def takes(outputs):
    ready = read(outputs, topics.ENROL_READY)
    return [int(name[1:]) for name in triplet(ready[-1])] if ready else []


@pytest.mark.parametrize("is_imported", [True, False])
def test_ten_old_signatures_after_six_live_ones_change_no_triplet(signers, is_imported):
    for signer in signers:
        gate, inks = EmbeddedGate(), [specimen.ink for specimen in signer.genuine]
        outputs = gate.send(
            [e for n in range(10, 16) for e in signed(n, ink=inks[n])], NOW_MS + 60_000
        )
        before = takes(outputs)
        for n in range(10):
            late = signed(n, ink=inks[n], captured_at=START - timedelta(days=20 - n))
            outputs += gate.send([stored(n, ink=inks[n])] if is_imported else late)
        assert takes(outputs) == before, signer.id


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("since", [3, 5, 10])
def test_an_archive_that_spans_a_change_of_name_enrols_the_current_one(signers, since, step):
    stuck = []
    for former, current in zip(signers, signers[1:] + signers[:1], strict=True):
        specimens = former.genuine[:10] + current.genuine[:since]
        archive = [stored(n, ink=specimen.ink) for n, specimen in enumerate(specimens)]
        if min(takes(EmbeddedGate().send(archive[::step], NOW_MS)), default=0) < 10:
            stuck.append(current.id)
    assert not stuck


@pytest.mark.parametrize(("mode", "most_taken_over"), [(MODES[1], 2), (MODES[2], 4)])
def test_the_example_leaves_nobody_stuck_whom_it_mostly_accepts(signers, mode, most_taken_over):
    counts = takeover(signers, mode)
    assert counts["stuck, though most later signatures matched"] == 0
    assert counts["taken over"] <= most_taken_over


def test_the_example_makes_no_return_visit_harder(signers):
    alone, answered = (returns(signers[::4], mode) for mode in MODES[:2])
    for figure in ("first tries not accepted, %", "no try accepted, %", "no triplet, %"):
        assert answered[figure] <= alone[figure] + 2
