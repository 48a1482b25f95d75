"""This takes a corpus's signer through admission alone, with no model, to give training data."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from inkgate_core.corpus import Signer, Specimen
from inkgate_core.policy import Policy
from inkgate_core.profile import Profile, describe
from inkgate_core.quality.admission import admit, hold, is_trusted
from inkgate_core.quality.comparing import Comparison, compare
from inkgate_core.quality.constants import Constants
from inkgate_core.quality.history import Held, History

# A customer's first visit gives one of these numbers of signatures.
FIRST_VISITS = (3, 5, 10)
CONSTANTS = Constants()


@dataclass(frozen=True)
class DescribedSigner:
    """A signer, and the profiles of their signatures by id."""

    signer: Signer
    profiles: dict[str, Profile]

    @classmethod
    def of(cls, signer: Signer) -> "DescribedSigner":
        return cls(signer, {s.id: describe(s.ink) for s in signer.genuine + signer.forgeries})

    def simulate_admission(
        self, max_novelty: float
    ) -> Iterator[tuple[History, Profile, Comparison | None]]:
        """Give each genuine signature against the pool of those admitted before it."""
        history, policy = History(), Policy()
        for specimen in self.signer.genuine:
            profile, comparison = self.profiles[specimen.id], self._compare(specimen, history)
            yield history, profile, comparison
            if not profile.fault and is_trusted(comparison, max_novelty, CONSTANTS):
                admit(history, specimen.id, specimen.session, profile, comparison, policy.pool_size)
            elif not profile.fault:
                hold(history, Held(specimen.id, specimen.session, 0), policy)

    @cached_property
    def forged_novelties(self) -> list[float]:
        """Try every forgery on the pool as it stands before every third genuine signature."""
        tried = (
            self._compare(forgery, history)
            for history, _, _ in islice(self.simulate_admission(math.inf), 0, None, 3)
            for forgery in self.signer.forgeries
        )
        return [c.novelty(CONSTANTS) for c in tried if c and c.has_timed_evidence]

    @cached_property
    def returns(self) -> list[Comparison]:
        """Try each signature of a later session on the pools that a first visit could leave.

        For a signer with one session, the signatures after that visit stand in for later ones.
        """
        genuine = self.signer.genuine
        first_session = sum(specimen.session == genuine[0].session for specimen in genuine)
        tried = [
            self._compare(specimen, history)
            for count, (history, _, _) in enumerate(self.simulate_admission(math.inf))
            if count in FIRST_VISITS
            for specimen in genuine[max(count, first_session % len(genuine)) :]
        ]
        return [comparison for comparison in tried if comparison and comparison.spreads]

    def _compare(self, specimen: Specimen, history: History) -> Comparison | None:
        return compare(self.profiles[specimen.id], specimen.session, history, self.profiles)
