"""This runs the gate for one user in memory, with the functions that the stages call.

`inkgate select` and the evaluation use it.
"""

from dataclasses import dataclass, field

from msgspec import msgpack

from inkgate_core.enrolment.live import Enrolment, enrol
from inkgate_core.policy import Policy
from inkgate_core.profile import Profile
from inkgate_core.quality.admission import confirm
from inkgate_core.quality.gate import Arrival, VerdictBody, judge
from inkgate_core.quality.history import History
from inkgate_core.quality.model import Model

_STATE = msgpack.Decoder(tuple[History, Enrolment])


@dataclass
class InMemoryUser:
    """One user's state in the gate. Signatures are named by numbers of the caller's choosing."""

    policy: Policy
    model: Model
    history: History = field(default_factory=History)
    enrolment: Enrolment = field(default_factory=Enrolment)
    profiles: dict[str, Profile] = field(default_factory=dict)

    def sign(self, number: int, profile: Profile, session: int, at_ms: int = 0) -> VerdictBody:
        """Judge a signature, and enrol from it if it is admitted."""
        arrival = Arrival(str(number), at_ms, at_ms, str(session), profile, written_at_ms=at_ms)
        verdict = judge(self.history, arrival, self.profiles, self.policy, self.model)
        self.profiles[arrival.signature_id] = profile
        for candidate in verdict.candidates:
            enrol(self.enrolment, candidate, self.policy)
        return verdict

    def confirm(self, number: int) -> None:
        """Admit a signature if it is held, and enrol from it."""
        for candidate in confirm(self.history, str(number), 0, self.profiles, self.policy):
            enrol(self.enrolment, candidate, self.policy)

    @property
    def triplet(self) -> tuple[int, ...]:
        """The numbers of the triplet's signatures, which is empty until the user is enrolled."""
        return tuple(map(int, self.enrolment.triplet or ()))

    def copy(self) -> "InMemoryUser":
        """Give a user in the same state, for a trial that must leave no trace."""
        history, enrolment = _STATE.decode(msgpack.encode((self.history, self.enrolment)))
        return InMemoryUser(self.policy, self.model, history, enrolment, dict(self.profiles))
