"""Signatures and a till for the gate's tests."""

from functools import cache

import numpy as np
from msgspec.structs import replace

from inkgate_core.enrolment.live import enrol, withdraw
from inkgate_core.in_memory import InMemoryUser
from inkgate_core.policy import Policy
from inkgate_core.profile import describe
from inkgate_core.quality import admission, gate
from inkgate_core.quality.model_file import load_model
from inkgate_core.synthetic import SyntheticSigner

MODEL = load_model()
MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
DOT = replace(SyntheticSigner(0).sign(0, 0), t=[0], x=[5], y=[5], stroke=[0], pressure=None)


@cache
def signature(take=0, signer=1):
    return SyntheticSigner(signer).sign(0, take)


def stranger(take=0):
    return signature(take, signer=2)


def points_of(ink):
    return np.array(ink.x) + 1j * np.array(ink.y)


def moved(ink, points):
    return replace(ink, x=points.real.tolist(), y=points.imag.tolist())


def only(ink, places):
    columns = {name: [getattr(ink, name)[i] for i in places] for name in ("t", "x", "y", "stroke")}
    return replace(ink, pressure=None, **columns)


class Till(InMemoryUser):
    """Like the stream's stages, it keeps only the profiles that its user's state asks for."""

    def __init__(self, good=0, **settings):
        super().__init__(Policy(**settings), MODEL)
        for take in range(good):
            self.send(f"good{take}", signature(take))

    def send(self, name, ink, *, at=0, received=0, session=None, fault=None, **details):
        profile = describe(ink) if ink else None
        arrival = gate.Arrival(name, at, received, session, profile, fault, **details)
        verdict = gate.judge(self.history, arrival, self.profiles, self.policy, self.model)
        kept = self.history.kept() + self.enrolment.kept()
        self.profiles = {i: self.profiles.get(i, profile) for i in kept}
        self.enrol(verdict.candidates)
        return verdict

    def confirm(self, name, *, received=0):
        candidates = admission.confirm(self.history, name, received, self.profiles, self.policy)
        self.enrol(candidates)
        return [candidate.signature_id for candidate in candidates]

    def revoke(self, name):
        admission.revoke(self.history, name)
        withdraw(self.enrolment, name, self.policy)

    @property
    def pool(self):
        return [member.signature_id for member in self.history.pool]

    def enrol(self, candidates):
        for candidate in candidates:
            enrol(self.enrolment, candidate, self.policy)
