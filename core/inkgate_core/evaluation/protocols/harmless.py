"""Protocol H: a change that does no harm must not make the gate ask again."""

import numpy as np

from inkgate_core.evaluation.measures import Estimate, pooled_rate
from inkgate_core.evaluation.protocols.junk import GOOD_FIRST, TRIALS
from inkgate_core.evaluation.protocols.results import Harmless
from inkgate_core.evaluation.protocols.subjects import Subject, is_refused, with_at_least
from inkgate_core.profile import describe
from inkgate_core.synthetic.harmless import HARMLESS, on_screen


def harmless(subjects: list[Subject]) -> list[Harmless]:
    """Give each change's rise in first tries not accepted, on a touch screen's ink."""
    subjects = with_at_least(subjects, genuine=GOOD_FIRST + 1)
    refusals = [_refusals(subject, seed) for seed, subject in enumerate(subjects)]

    def rise(change: str, user: int) -> Estimate:
        pairs = [(own[change][:, user], own[""][:, user]) for own in refusals]
        return pooled_rate([(changed.sum() - same.sum(), len(same)) for changed, same in pairs])

    return [Harmless(change, rise(change, 0), rise(change, 1)) for change in HARMLESS]


def _refusals(subject: Subject, seed: int) -> dict[str, np.ndarray]:
    """For each change, and for none under "", give a row for each trial.

    It says whether the trial is refused as a first signature, and after six unchanged ones.
    """
    rng = np.random.default_rng(seed)
    genuine = subject.signer.genuine
    newcomer, known = subject.after(0), subject.after(0)
    for number, specimen in enumerate(genuine[:GOOD_FIRST]):
        known.sign(number, describe(on_screen(specimen.ink)), specimen.session)
    trials = [(on_screen(s.ink), s.session) for s in genuine[GOOD_FIRST : GOOD_FIRST + TRIALS]]
    refusals = {}
    for name, change in {"": lambda ink, rng: ink, **HARMLESS}.items():
        changed = [(describe(change(ink, rng)), session) for ink, session in trials]
        refusals[name] = np.array(
            [
                [is_refused(user.copy().sign(-1, profile, session)) for user in (newcomer, known)]
                for profile, session in changed
            ]
        )
    return refusals
