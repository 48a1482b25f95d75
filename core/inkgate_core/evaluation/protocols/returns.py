"""Protocol R: what a returning customer meets, and how well each visit is verified."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from inkgate_core.comparison.verifier import verify
from inkgate_core.corpus import Specimen
from inkgate_core.evaluation.measures import Estimate, pooled_rate
from inkgate_core.evaluation.protocols.junk import SPOILT_IN_A_VISIT
from inkgate_core.evaluation.protocols.results import Returns, VisitErrors
from inkgate_core.evaluation.protocols.subjects import JUDGES, Subject, UnsupportedError, is_refused
from inkgate_core.in_memory import InMemoryUser
from inkgate_core.profile import Profile, describe
from inkgate_core.trace import Floats
from inkgate_core.training.simulation import FIRST_VISITS
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.ink import Ink

TRIES = 3
SPOILT_SHARE = 0.05
# Each judge's threshold lets this share of forgers' first tries pass.
FALSE_ACCEPTS = 0.05


class _Visit(NamedTuple):
    """One return visit of a customer.

    `accepted` is the number of the try that the gate accepted, from 0, or None. `distances` has
    each verifier's distance for each try. It is empty if there is no triplet.
    """

    accepted: int | None
    distances: dict[str, Floats]


class _Visits(NamedTuple):
    """All of one signer's return visits."""

    clean: list[_Visit]
    spoilt: list[_Visit]
    forged: list[_Visit]


def returns(subjects: list[Subject]) -> Returns:
    """After a first visit, take each later signature as the first try of another."""
    visits = [_visits(subject, seed) for seed, subject in enumerate(subjects)]
    visits = [own for own in visits if own.clean]
    if not visits:
        raise UnsupportedError("no signer has three signatures in a session, and a later session")
    is_judged = any(visit.distances for own in visits for visit in own.forged)
    judges = subjects[0].scorers
    return Returns(
        first_tries_refused=_share([[visit.accepted != 0 for visit in v.clean] for v in visits]),
        referred=_share([[visit.accepted is None for visit in v.clean] for v in visits]),
        errors=[row for judge in judges for row in _errors(judge, visits)] if is_judged else [],
    )


def first_tries_refused(subject: Subject) -> list[bool]:
    """Say for each return visit whether its first try is refused, and verify nothing."""
    session = max(subject.sessions) + 1
    return [
        first_accepted(user.copy(), [subject.profiles[tries[0]]], session) is None
        for user in _after_first_visits(subject)
        for tries in _return_visits(subject)
    ]


def _after_first_visits(subject: Subject) -> list[InMemoryUser]:
    available = subject.sessions.count(subject.sessions[0])
    return [subject.after(count) for count in FIRST_VISITS if count <= available]


def _return_visits(subject: Subject) -> Iterator[list[int]]:
    for session in sorted(set(subject.sessions) - {subject.sessions[0]}):
        yield from _runs([n for n, own in enumerate(subject.sessions) if own == session])


def _visits(subject: Subject, seed: int) -> _Visits:
    rng = np.random.default_rng(seed)
    forgeries = list(range(subject.genuine, len(subject.profiles)))
    visits = _Visits([], [], [])
    for user in _after_first_visits(subject):
        for tries in _return_visits(subject):
            spoil = SPOILT_IN_A_VISIT[rng.integers(len(SPOILT_IN_A_VISIT))]
            spoilt = spoil(subject.signer.genuine[tries[0]].ink, rng)
            visits.clean.append(_visit(subject, user, tries))
            visits.spoilt.append(_visit(subject, user, tries, spoilt))
        visits.forged.extend(_visit(subject, user, tries) for tries in _runs(forgeries))
    return visits


def _runs(numbers: list[int]) -> Iterator[list[int]]:
    """Give each signature with the two after it, wrapping round at the end."""
    return ((numbers[k:] + numbers[:k])[:TRIES] for k in range(len(numbers)))


def _visit(
    subject: Subject, user: InMemoryUser, tries: list[int], first: Ink | None = None
) -> _Visit:
    """Make one visit. `first` takes the place of the first try."""
    profiles = [subject.profiles[number] for number in tries]
    if first:
        profiles[0] = describe(first)
    distances = {}
    for judge, scorer in subject.scorers.items() if user.triplet else ():
        distances[judge] = np.concatenate([scorer(n, np.array([user.triplet])) for n in tries])
        if first:
            distances[judge][0] = _spoilt_distance(subject, judge, first, user.triplet)
    return _Visit(first_accepted(user.copy(), profiles, max(subject.sessions) + 1), distances)


def _spoilt_distance(subject: Subject, judge: str, ink: Ink, triplet: Sequence[int]) -> float:
    """Verify ink that is not in the corpus. A file of scores has none for it, which gives NaN."""
    references = [subject.signer.genuine[number] for number in triplet]
    if judge in JUDGES:
        return float(verify(JUDGES[judge]([*(r.ink for r in references), ink]), 3, np.arange(3)))
    if not (subject.own and (distance := subject.own.verifier.distance)):
        return math.nan
    try:
        return distance(Specimen("spoilt", ink, 1), references)
    except InkgateError:
        # A verifier that cannot read a spoilt capture does not accept it.
        return math.inf


def first_accepted(user: InMemoryUser, tries: Sequence[Profile], session: int) -> int | None:
    """Sign until a try is accepted, and give its number from 0."""
    for number, profile in enumerate(tries):
        if not is_refused(user.sign(-1 - len(user.profiles), profile, session)):
            return number
    return None


def _errors(judge: str, visits: list[_Visits]) -> Iterator[VisitErrors]:
    forged = [visit.distances[judge][0] for v in visits for visit in v.forged if visit.distances]
    threshold = float(np.quantile(forged, FALSE_ACCEPTS))

    def passes(own: list[_Visit], gated: bool) -> Floats:
        """Verify the first try, or the one that the gate accepted. A referred visit fails."""
        tries = [(v.accepted if gated else 0, v.distances[judge]) for v in own if v.distances]
        return np.array([k is not None and distances[k] <= threshold for k, distances in tries])

    def false_rejects(spoilt_share: float, gated: bool) -> list[Floats]:
        clean, spoilt = 1 - spoilt_share, spoilt_share
        passed = (clean * passes(v.clean, gated) + spoilt * passes(v.spoilt, gated) for v in visits)
        return [1 - own for own in passed]

    accepts_ungated = [passes(v.forged, gated=False) for v in visits]
    accepts = [passes(v.forged, gated=True) for v in visits]
    spoilt = [own.distances[judge][0] for v in visits for own in v.spoilt if own.distances]
    for share in (0.0,) if np.isnan(spoilt).any() else (0.0, SPOILT_SHARE):
        rejects_ungated, rejects = false_rejects(share, False), false_rejects(share, True)
        yield VisitErrors(
            judge=judge,
            spoilt_share=share,
            false_rejects_ungated=_share(rejects_ungated),
            false_rejects=_share(rejects),
            false_accepts_ungated=_share(accepts_ungated),
            false_accepts=_share(accepts),
            false_rejects_avoided=_difference(rejects_ungated, rejects),
            false_accepts_added=_difference(accepts, accepts_ungated),
        )


def _difference(first: list[Floats], second: list[Floats]) -> Estimate:
    return _share([np.subtract(a, b, dtype=float) for a, b in zip(first, second, strict=True)])


def _share(by_signer: Sequence[Sequence[bool] | Floats]) -> Estimate:
    return pooled_rate([(float(np.sum(own)), len(own)) for own in by_signer])
