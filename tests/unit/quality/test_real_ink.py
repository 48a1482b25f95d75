"""The gate's figures on real signatures, marks and drawings.

Task 2 is cross-validated by signer. The shipped model meets all the rest unchanged.
"""

from collections import Counter

import pytest

from inkgate_core.corpus import Corpus, read_corpus
from inkgate_core.description.checks import CAPTURE_FAULTS
from inkgate_core.evaluation.protocols import run_protocols
from inkgate_core.evaluation.protocols.marks import marks, read_marks
from inkgate_core.in_memory import InMemoryUser
from inkgate_core.policy import Policy
from inkgate_core.profile import describe
from inkgate_core.training.comparisons import compare_corpus, without_pressure
from inkgate_schemas.reasons import Note
from tests.unit.quality.signing import MODEL


def measure(corpus, model=None):
    bare = Corpus(corpus.name, [*map(without_pressure, corpus.signers)])
    return run_protocols(compare_corpus(bare), Policy(), model=model).conditions[0]


@pytest.fixture(scope="module")
def task_2(data_dir):
    return read_corpus(data_dir / "svc2004" / "Task2.zip")


@pytest.fixture(scope="module")
def pen(task_2):
    return measure(task_2)


@pytest.fixture(scope="module")
def finger(data_dir):
    return measure(read_corpus(data_dir / "mobisig5.zip"), MODEL)


@pytest.fixture(params=["pen", "finger"])
def measured(request):
    return request.getfixturevalue(request.param)


def test_few_genuine_signatures_are_asked_for_again(measured):
    assert max(measured.junk.genuine.value, measured.junk.genuine_once_a_visit.value) <= 0.06
    assert measured.junk.worst_signer <= 0.3
    assert measured.junk.genuine_taken_for_copies.value <= 0.002


def test_a_returning_customer_is_seldom_asked_again_and_hardly_ever_referred(measured):
    assert measured.returns.first_tries_refused.value <= 0.04
    assert measured.returns.referred.value <= 0.01


def test_asking_again_undoes_what_spoilt_tries_cost_a_verifier(measured):
    for errors in (errors for errors in measured.returns.errors if errors.spoilt_share):
        assert errors.false_rejects.value < errors.false_rejects_ungated.value


def test_no_harmless_change_costs_five_points(measured):
    assert max(max(row.as_first.value, row.after_six.value) for row in measured.harmless) <= 0.05


def test_junk_is_refused(measured):
    assert min(kind.value for kind in measured.junk.kinds.values()) >= 0.95


def test_few_signers_are_taken_over_or_stuck_and_no_copy_enrols(measured):
    takeover = measured.takeover
    counts = (takeover.taken_over, takeover.taken_over_by_even, takeover.stuck)
    assert max(count.value for count in counts) <= 0.05 * takeover.signers
    assert takeover.with_a_copy.value == 0
    assert takeover.triplet_changes.value <= 0.5


def test_customers_of_terminals_are_accepted_and_enrol_and_are_not_taken_over(measured):
    assert len(measured.untimed) == 4
    for own in measured.untimed:
        elsewhere = own.refused_after_timed, own.refused_after_untimed
        refused = own.genuine_refused, own.first_tries_refused, *elsewhere
        assert max(share.value for share in refused) <= 0.04
        assert min(own.enrolled.value, own.timed_after_confirms.value) >= 0.95 * own.signers
        assert own.taken_over.value == own.taken_over_across.value == 0
        assert min(share.value for share in own.junk.values()) >= 0.95


def test_an_infrequent_customer_with_a_new_name_is_seldom_asked_again(measured):
    assert measured.infrequent.value <= 0.15


def test_dropping_a_tenth_removes_most_false_rejects(measured):
    by_dtw, by_other = (one.fall_at_10.value for one in measured.discard)
    assert by_dtw > 0.55
    assert by_other > 0.3


def test_verdicts_hold_across_devices(measured):
    assert measured.devices[0].score_within_1.value == 1
    assert min(device.same_decision.value for device in measured.devices) >= 0.95


def test_the_rolling_triplet_beats_the_first_three_under_both_judges(pen):
    own = [row for row in pen.enrolment if row.triplet == "the gate"]
    assert len(own) == 2
    by_dtw, by_other = (row.failures_ratio.value for row in own)
    assert by_dtw <= 0.5
    assert by_other <= 0.7
    assert max(row.eer_ratio.value for row in own) <= 0.6


def test_predicted_utility_rises_with_the_papers_label(pen):
    assert pen.utility_correlation.value > 0.25


def test_dtw_tells_skilled_forgeries_apart_however_references_are_drawn(pen):
    assert max(row.eer.value for row in pen.comparators if row.comparator == "dtw") < 0.078


def test_every_signer_enrols_and_no_other_name_is_admitted_or_passes_at_once(task_2):
    firsts = [describe(signer.genuine[0].ink) for signer in task_2.signers]
    verdicts = []
    for place, signer in enumerate(task_2.signers):
        user = InMemoryUser(Policy(), MODEL)
        for number, specimen in enumerate(signer.genuine):
            user.sign(number, describe(specimen.ink), specimen.session)
        assert user.triplet
        verdicts += [user.copy().sign(-1, one, 3) for one in firsts[:place] + firsts[place + 1 :]]
    assert not any(verdict.admitted for verdict in verdicts)
    assert sum(not verdict.reasons for verdict in verdicts) <= 0.005 * len(verdicts)


@pytest.fixture(scope="module")
def symbols(data_dir):
    return read_marks(data_dir / "touch" / "mmg-plus.jsonl.gz")


def test_simple_marks_are_accepted_and_enrol_on_either_device(symbols):
    result = marks(symbols, Policy(), MODEL)
    assert min(result.accepted.value, result.accepted_on_other_device.value) >= 0.95
    assert result.enrolled.value >= 0.9


def test_only_a_mark_that_is_in_the_data_twice_is_taken_for_a_copy(symbols):
    users, seen = {}, set()
    for number, mark in enumerate(symbols):
        user = users.setdefault((mark.writer, mark.symbol), InMemoryUser(Policy(), MODEL))
        path = (*mark.x, *mark.y)
        assert Note.COPY not in user.sign(number, describe(mark), 1).notes or path in seen
        seen.add(path)


def test_real_drawings_are_seldom_blamed_on_the_capture_and_real_junk_is_refused(data_dir):
    drawings = read_marks(data_dir / "touch" / "quickdraw.jsonl.gz")
    reasons = [InMemoryUser(Policy(), MODEL).sign(0, describe(one), 1).reasons for one in drawings]
    assert sum(own[0] in CAPTURE_FAULTS for own in reasons if own) <= 0.01 * len(drawings)
    for symbol in ("line", "circle"):
        refused = Counter(
            bool(r) for r, one in zip(reasons, drawings, strict=True) if one.symbol == symbol
        )
        assert refused[True] >= 0.95 * refused.total()
