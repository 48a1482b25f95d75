"""A plain account of how a user stands, for a help desk."""

from collections import Counter

from inkgate_schemas.events import Decision
from inkgate_schemas.reasons import Note, Reason
from inkgate_schemas.results import PastVerdict, UserRecord

_CAUSES = {
    Reason.LOW_QUALITY: "scored below the threshold",
    Reason.TOO_SIMPLE: "had too little in them to serve as a signature",
    Reason.EMPTY: "had no ink",
    Reason.TOO_LONG: "went on for too long",
    Reason.NO_TIMING: "came without timing, which is a fault of the till",
    Reason.GAPS: "had parts missing, which points to the pad",
    Reason.STRAY_TOUCH: "had a stray touch, such as a palm on the pad",
}
_NOTES = {
    Note.REPEATED: "were unlike the references, but accepted as they agreed with another attempt",
    Note.SIMPLE: "were simple marks, which are easy to forge",
    Note.TURNED: "were written at another angle than the references, which does no harm",
    Note.COARSE: "came from a device that samples slowly, so that signing again would not help",
    Note.COPY: "were replays of an earlier capture",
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
        cause = _CAUSES.get(reason, f"had the fault `{reason}`")
        lines.append(f"Signatures that {cause}: {count}.")
    notes = Counter(note for verdict in user.verdicts for note in verdict.notes)
    lines += [f"Signatures that {_NOTES[note]}: {notes[note]}." for note in _NOTES if notes[note]]
    lines += _suspect_till(user.verdicts, failed)
    if user.held:
        lines.append(
            f"Signatures held back from the references: {len(user.held)}. If other evidence shows"
            " that they are this customer's, confirm them, and the references will follow."
        )
    if user.pool and causes[Reason.LOW_QUALITY] + notes[Note.REPEATED] >= 3:
        lines.append(
            "This customer often signs unlike their references, so compare the two. If the name has"
            " changed, or the references are someone else's, check the customer's identity and"
            " reset them."
        )
    return lines


def _enrolment(user: UserRecord) -> str:
    if user.triplet:
        return f"Enrolled: verifiers have version {user.triplet.version} of the triplet."
    if len(user.pool) >= 3:
        return "Not enrolled: no three of the references make a triplet yet."
    return f"Not enrolled: a triplet needs three references, and the pool has {len(user.pool)}."


def _suspect_till(verdicts: list[PastVerdict], failed: list[PastVerdict]) -> list[str]:
    tills = {verdict.device_id for verdict in failed}
    if len(failed) < 2 or len(tills) > 1 or tills == {verdict.device_id for verdict in verdicts}:
        return []
    return [f"All that were not accepted came from the till {tills.pop()}, so check its pad."]
