"""A subject is a corpus's signer, ready to be sent through the gate and verified."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from inkgate_core.comparison.dtw import DTW
from inkgate_core.comparison.verifier import verify
from inkgate_core.corpus import Signer
from inkgate_core.evaluation.protocols import step_counts
from inkgate_core.in_memory import InMemoryUser
from inkgate_core.policy import Policy
from inkgate_core.profile import Profile
from inkgate_core.quality.gate import VerdictBody
from inkgate_core.quality.model import Model
from inkgate_core.trace import Floats
from inkgate_core.training.comparisons import Scorer
from inkgate_core.training.plugins import OwnVerifier
from inkgate_schemas.events import Decision

# For each verifier, what gives the matrix of distances between signatures.
JUDGES = {DTW.name: DTW.matrix, step_counts.NAME: step_counts.matrix}


class UnsupportedError(Exception):
    """The corpus lacks what a protocol needs. The message says what."""


class OwnJudge(NamedTuple):
    """The user's own verifier, with its scorer of one signer, which remembers its answers."""

    verifier: OwnVerifier
    scorer: Scorer


class Step(NamedTuple):
    """A signature's verdict, and the triplet after it."""

    verdict: VerdictBody
    triplet: tuple[int, ...]


@dataclass(frozen=True)
class Subject:
    """A signer, with a model that has not seen them.

    `profiles`, and the rows of each verifier's matrix, hold the genuine signatures, then forgeries.
    """

    signer: Signer
    profiles: list[Profile]
    judges: dict[str, Floats]
    policy: Policy
    model: Model
    own: OwnJudge | None = None

    @cached_property
    def scorers(self) -> dict[str, Scorer]:
        """Each verifier's scorer, with the user's own last."""
        built_in: dict[str, Scorer] = {name: partial(verify, m) for name, m in self.judges.items()}
        return built_in | ({self.own.verifier.name: self.own.scorer} if self.own else {})

    @property
    def genuine(self) -> int:
        return len(self.signer.genuine)

    @cached_property
    def sessions(self) -> list[int]:
        return [specimen.session for specimen in self.signer.genuine]

    @cached_property
    def steps(self) -> list[Step]:
        """Stream the genuine signatures in order."""
        user = self.after(0)
        return [
            Step(user.sign(number, self.profiles[number], session), user.triplet)
            for number, session in enumerate(self.sessions)
        ]

    def after(self, count: int) -> InMemoryUser:
        """Give a user who has made the first genuine signatures."""
        user = InMemoryUser(self.policy, self.model)
        for number, session in enumerate(self.sessions[:count]):
            user.sign(number, self.profiles[number], session)
        return user


def with_at_least(subjects: list[Subject], *, genuine: int, forgeries: int = 0) -> list[Subject]:
    """Keep the signers who have enough signatures, of whom there must be one."""
    kept = [s for s in subjects if s.genuine >= genuine and len(s.signer.forgeries) >= forgeries]
    if not kept:
        also = " and a forgery" if forgeries else ""
        raise UnsupportedError(f"no signer has {genuine} genuine signatures{also}")
    return kept


def is_refused(verdict: VerdictBody) -> bool:
    """Tell whether the customer would be asked again or referred."""
    return verdict.decision is not Decision.ACCEPT
