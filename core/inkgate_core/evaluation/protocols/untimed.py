"""Protocol U: customers of terminals that send no time, and of both kinds of till."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from inkgate_core.evaluation.measures import Estimate, pooled_rate
from inkgate_core.evaluation.protocols.junk import GOOD_FIRST, TRIALS
from inkgate_core.evaluation.protocols.results import Untimed
from inkgate_core.evaluation.protocols.returns import first_tries_refused
from inkgate_core.evaluation.protocols.subjects import Subject, is_refused, with_at_least
from inkgate_core.evaluation.protocols.takeover import count_of, reaches_triplet
from inkgate_core.profile import Profile, describe
from inkgate_core.synthetic import FAULTS, JUNK
from inkgate_core.synthetic.harmless import pixel_of
from inkgate_core.synthetic.terminals import TERMINALS
from inkgate_schemas.ink import Ink

CONFIRMS = 4

_Terminal = Callable[[Ink, float], Ink]
_SPOILERS = JUNK | {"cut_short": FAULTS["cut_short"]}


def untimed(subjects: list[Subject]) -> list[Untimed]:
    """Redraw every signature as each kind of terminal keeps it, at 300 pixels across."""
    subjects = with_at_least(subjects, genuine=GOOD_FIRST + CONFIRMS)
    junk = [_junk(subject, seed) for seed, subject in enumerate(subjects)]
    return [_measure(name, subjects, junk) for name in TERMINALS]


def _measure(name: str, pads: list[Subject], junk: list[dict[str, list[Ink]]]) -> Untimed:
    terminals = [_redrawn(subject, TERMINALS[name]) for subject in pads]
    both = list(zip(pads, terminals, strict=True))
    forged = [(pad, own) for pad, own in both if pad.signer.forgeries]
    within = [_is_taken_over(own, own) for _, own in forged]
    across = [_is_taken_over(pad, own) or _is_taken_over(own, pad) for pad, own in forged]
    returns = [refused for own in terminals if (refused := first_tries_refused(own))]
    return Untimed(
        terminal=name,
        signers=len(pads),
        genuine_refused=_share([[is_refused(s.verdict) for s in own.steps] for own in terminals]),
        first_tries_refused=_share(returns) if returns else None,
        enrolled=count_of([bool(own.steps[-1].triplet) for own in terminals]),
        taken_over=count_of(within) if forged else None,
        taken_over_across=count_of(across) if forged else None,
        refused_after_timed=_share([_refused_elsewhere(pad, own) for pad, own in both]),
        refused_after_untimed=_share([_refused_elsewhere(own, pad) for pad, own in both]),
        junk={
            kind: _share(
                [
                    _junk_refused(own, kind, inks[kind], TERMINALS[name])
                    for own, inks in zip(terminals, junk, strict=True)
                ]
            )
            for kind in _SPOILERS
        },
        timed_after_confirms=count_of([_is_timed_after_confirms(own, pad) for pad, own in both]),
    )


def _redrawn(subject: Subject, terminal: _Terminal) -> Subject:
    inks = [specimen.ink for specimen in subject.signer.genuine + subject.signer.forgeries]
    return replace(subject, profiles=[describe(terminal(ink, pixel_of(ink))) for ink in inks])


def _originals(subject: Subject) -> list[Ink]:
    return [one.ink for one in subject.signer.genuine[GOOD_FIRST : GOOD_FIRST + TRIALS]]


def _junk(subject: Subject, seed: int) -> dict[str, list[Ink]]:
    rng, inks = np.random.default_rng(seed), _originals(subject)
    return {kind: [spoil(ink, rng) for ink in inks] for kind, spoil in _SPOILERS.items()}


def _junk_refused(subject: Subject, kind: str, junk: list[Ink], terminal: _Terminal) -> list[bool]:
    """Junk keeps the scale of the signature that it stands for, so that a dot stays a dot."""
    pixels = map(pixel_of, _originals(subject))
    tries = [describe(terminal(ink, pixel)) for ink, pixel in zip(junk, pixels, strict=True)]
    return _refused(subject, 0 if kind in JUNK else GOOD_FIRST, tries)


def _refused_elsewhere(usual: Subject, other: Subject) -> list[bool]:
    return _refused(usual, GOOD_FIRST, other.profiles[GOOD_FIRST : other.genuine])


def _refused(subject: Subject, earlier: int, tries: Sequence[Profile]) -> list[bool]:
    """Send each as the first try of a visit, after so many genuine signatures."""
    user, session = subject.after(earlier), max(subject.sessions) + 1
    return [is_refused(user.copy().sign(-1, profile, session)) for profile in tries]


def _is_taken_over(victim: Subject, forger: Subject) -> bool:
    return reaches_triplet(victim, forger.profiles[forger.genuine :: 2])


def _is_timed_after_confirms(terminal: Subject, pad: Subject) -> bool:
    user = terminal.after(GOOD_FIRST)
    for number in range(GOOD_FIRST, GOOD_FIRST + CONFIRMS):
        user.sign(number, pad.profiles[number], pad.sessions[number])
        user.confirm(number)
    return user.enrolment.has_timed_triplet


def _share(by_signer: Sequence[Sequence[bool]]) -> Estimate:
    return pooled_rate([(sum(own), len(own)) for own in by_signer])
