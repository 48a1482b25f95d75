"""A plain account of how a user stands, for a help desk."""

from collections import Counter

from inkgate_core.policy import Policy
from inkgate_schemas.events import Decision
from inkgate_schemas.reasons import Note, Reason
from inkgate_schemas.results import PastVerdict, Status, UserRecord
from inkgate_streams.stages.record import Row

_CONFIRM = "If other evidence shows that the held signatures are this customer's, confirm them."
_RESET = (
    "This customer often signs unlike their references, so compare the two. If the name has"
    " changed, or the references are someone else's, check the customer's identity and reset them."
)

_PAD_FAULTS = {Reason.GAPS, Reason.JOLT, Reason.LOW_SAMPLE_RATE, Reason.STRAY_TOUCH}
_CAUSES = {
    Reason.LOW_QUALITY: "scored below the threshold",
    Reason.TOO_SIMPLE: "had too little in them to serve as a signature",
    Reason.EMPTY: "had no ink",
    Reason.TOO_LONG: "went on for too long",
    Reason.NO_TIMING: "came without timing, which is a fault of the till",
    Reason.LOW_SAMPLE_RATE: "had too few samples, which points to the pad",
    Reason.JOLT: "had a sudden jump, as when the pad is knocked",
    Reason.GAPS: "had parts missing, which points to the pad",
    Reason.STRAY_TOUCH: "had a stray touch, such as a palm on the pad",
}
_NOTES = {
    Note.REPEATED: "were unlike the references, but accepted as they agreed with another attempt",
    Note.SIMPLE: "were simple marks, which are easy to forge",
    Note.TURNED: "were written at another angle than the references, which does no harm",
    Note.COARSE: "came from a device that samples slowly, so that signing again would not help",
    Note.COPY: "were replays of an earlier capture",
    Note.UNTIMED: "came from a terminal with no clock, and were judged by their form",
    Note.STALE: "were dated too early to become references, by an offline shop or a slow clock",
}


def explain(user: UserRecord) -> list[str]:
    """Say whether a user is enrolled, why they were asked again, and what staff can do."""
    lines = [_enrolment(user)]
    failed = [verdict for verdict in user.verdicts if verdict.decision is not Decision.ACCEPT]
    if user.verdicts:
        accepted = len(user.verdicts) - len(failed)
        lines.append(f"Recent signatures accepted: {accepted} of {len(user.verdicts)}.")
    causes = Counter(verdict.reasons[0] for verdict in failed if Note.COPY not in verdict.notes)
    for reason, count in causes.most_common():
        cause = _CAUSES.get(reason, "could not be judged")
        lines.append(f"Signatures that {cause}: {count}.")
    notes = Counter(note for verdict in user.verdicts for note in verdict.notes)
    lines += [f"Signatures that {_NOTES[note]}: {notes[note]}." for note in _NOTES if notes[note]]
    if till := _suspect_till(user.verdicts, failed):
        lines.append(f"All that were not accepted came from the till {till}.")
    if user.held:
        lines.append(f"Signatures held back from the references: {len(user.held)}.")
    return [*lines, user.advice] if user.advice else lines


def advise(row: Row, verdicts: list[PastVerdict], policy: Policy) -> tuple[Status, str | None]:
    """Say how a customer stands, and the one thing to do. What staff have mended does not count."""
    recent = verdicts[len(verdicts) - min(len(verdicts), row.verdicts_since_help) :]
    # Nor does what came before three signatures in a row that went well.
    for end in range(len(recent), 2, -1):
        if all(map(_went_well, recent[end - 3 : end])):
            recent = recent[end:]
            break
    failed = [verdict for verdict in recent if verdict.decision is not Decision.ACCEPT]
    unlike = sum(Reason.LOW_QUALITY in one.reasons or Note.REPEATED in one.notes for one in recent)
    if row.history.is_drifted:
        return Status.DRIFTED, _CONFIRM if row.history.confirmable() else _RESET
    faulty = [one.device_id for one in failed if not _PAD_FAULTS.isdisjoint(one.reasons)]
    # A fault that a pad keeps making is accepted as `repeated`, which says nothing of the hand.
    till = faulty[-1] if faulty and len(faulty) + unlike >= 3 else _suspect_till(verdicts, failed)
    if till:
        return Status.STRUGGLING, f"Check the pad of the till {till}, and how it is used."
    if row.history.pool and unlike >= 3:
        return Status.STRUGGLING, _RESET
    if len(failed) >= 3:
        return Status.STRUGGLING, "Watch the customer sign, and ask for their usual signature."
    if row.enrolment.triplet:
        return Status.HEALTHY, None
    awaits_staff = policy.confirm_only and row.history.confirmable()
    return Status.ENROLLING, _CONFIRM if awaits_staff else None


def _went_well(verdict: PastVerdict) -> bool:
    return verdict.decision is Decision.ACCEPT and Note.REPEATED not in verdict.notes


def _enrolment(user: UserRecord) -> str:
    if user.triplet:
        return f"Enrolled: verifiers have version {user.triplet.version} of the triplet."
    if len(user.pool) >= 3:
        return "Not enrolled: no three of the references make a triplet yet."
    return f"Not enrolled: a triplet needs three references, and the pool has {len(user.pool)}."


def _suspect_till(verdicts: list[PastVerdict], failed: list[PastVerdict]) -> str | None:
    """Name the one till at which a customer fails, if they do not at others."""
    tills = {verdict.device_id for verdict in failed}
    if len(failed) < 2 or len(tills) > 1 or tills == {verdict.device_id for verdict in verdicts}:
        return None
    return tills.pop()
