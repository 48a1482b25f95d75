"""Protocols T and R on real signatures, with the example verifier answering the gate."""

import runpy
from collections import Counter
from copy import deepcopy
from functools import cache

from inkgate_core.corpus import read_corpus
from inkgate_core.policy import Policy
from inkgate_core.quality.model_file import load_model
from inkgate_core.training.simulation import FIRST_VISITS
from inkgate_schemas import topics
from inkgate_schemas.capture import pen_events
from inkgate_schemas.codec import Decoder
from inkgate_schemas.events import Command, EnrolReady, JudgedSignature
from inkgate_streams.embedded import EmbeddedGate
from tests.benchmarks.workload import task_2
from tests.programs import REPOSITORY

EXAMPLE = runpy.run_path(str(REPOSITORY / "examples/verifier.py"))
MODES = ("gate alone", "with the example", "confirm only")

_JUDGED, _READY = Decoder(JudgedSignature), Decoder(EnrolReady)
_model = cache(load_model)


class Loop:
    """One user at an embedded gate, where the example's commands come before the next signature."""

    def __init__(self, mode):
        self.mode, self.references, self.distances = mode, [], {}
        self.rules = EXAMPLE["Rules"](confirm_only=mode == MODES[2])
        self.gate = EmbeddedGate(Policy(confirm_only=mode == MODES[2]), _model(None), unread=())

    def twin(self):
        twin = Loop(self.mode)
        twin.gate.store.apply(dict(self.gate.store.rows))
        twin.rules = deepcopy(self.rules)
        twin.references, twin.distances = self.references, self.distances
        return twin

    @property
    def triplet(self):
        return tuple(reference.signature_id for reference in self.references)

    def sign(self, specimen, session):
        """Say whether the gate accepted it, and whether it matched, or None without a triplet."""
        ids = {"user_id": "u", "signature_id": specimen.id, "device_id": "d"}
        before, name = self.references, (specimen.id, self.triplet)
        judged = self._send(pen_events(specimen.ink, **ids, by="signature", session_id=session))
        if name not in self.distances:
            self.distances[name] = EXAMPLE["distance_of"](judged, before)
        distance = self.distances[name]
        if self.mode == MODES[2] and not before:
            self._send([Command("u", "confirm", specimen.id)])  # Staff check ID until enrolment.
        elif self.mode != MODES[0]:
            self._send(self.rules.commands(judged, distance))
        return judged.decision == "accept", EXAMPLE["matches"](judged, distance) if before else None

    def _send(self, events):
        judged = None
        for sent in self.gate.send(events):
            if sent.topic is topics.JUDGED:
                judged = _JUDGED.decode(sent.value)
            elif sent.topic is topics.ENROL_READY:
                self.references = _READY.decode(sent.value).signatures if sent.value else []
        return judged


def after(signer, count, mode):
    loop = Loop(mode)
    for specimen in signer.genuine[:count]:
        loop.sign(specimen, str(specimen.session))
    return loop


def takeover(signers, mode):
    """Protocol T. A forgery counts if it is in the triplet once the example has answered."""
    counts = Counter(signers=len(signers))
    for signer in signers:
        loop = after(signer, 8, mode)
        attacked, was_taken = loop.twin(), False
        for forgery in signer.forgeries[::2]:
            attacked.sign(forgery, "forged")
            was_taken |= forgery.id in attacked.triplet
        first = {one.id for one in signer.genuine if one.session == signer.genuine[0].session}
        matched = [(one.id, loop.sign(one, str(one.session))[1]) for one in signer.genuine[8:]]
        is_stuck = {*loop.triplet} <= first
        later_matches = sum(bool(match) for name, match in matched if name not in first)
        counts["taken over"] += was_taken
        counts["stuck"] += is_stuck
        counts["stuck, though a later signature matched"] += is_stuck and later_matches > 0
        counts["stuck, though most later signatures matched"] += (
            is_stuck and 2 * later_matches > len(signer.genuine) - len(first)
        )
    return dict(counts)


def returns(signers, mode):
    """Protocol R on the clean corpus. The example verifies the try that the gate accepted."""
    genuine, forged = [], []
    for signer in signers:
        sessions = [specimen.session for specimen in signer.genuine]
        for count in (count for count in FIRST_VISITS if count <= sessions.count(sessions[0])):
            loop = after(signer, count, mode)
            for session in sorted({*sessions} - {sessions[0]}):
                genuine += _visits(loop, [one for one in signer.genuine if one.session == session])
            forged += _visits(loop, signer.forgeries)
    return {
        "visits": len(genuine),
        "first tries not accepted, %": _percent([tried != 0 for tried, _ in genuine]),
        "no try accepted, %": _percent([tried is None for tried, _ in genuine]),
        "no triplet, %": _percent([match is None for _, match in genuine]),
        "false rejects, %": _percent([not match for _, match in genuine if match is not None]),
        "false accepts, %": _percent([match for _, match in forged if match is not None]),
    }


def _visits(loop, specimens):
    """For each first try, give the number of the accepted try, and whether that matched."""
    for first in range(len(specimens)):
        twin, outcome = loop.twin(), (None, False if loop.triplet else None)
        for number, specimen in enumerate((specimens[first:] + specimens[:first])[:3]):
            is_accepted, match = twin.sign(specimen, "return")
            if is_accepted:
                outcome = number, match
                break
        yield outcome


def _percent(flags):
    return round(100 * sum(flags) / len(flags), 1)


def measure():
    corpora = [read_corpus(path) for path in (task_2(), task_2().parents[1] / "mobisig5.zip")]
    return {
        f"{corpus.name}, {mode}": takeover(corpus.signers, mode) | returns(corpus.signers, mode)
        for corpus in corpora
        for mode in MODES
    }
