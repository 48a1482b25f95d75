"""Protocol M: a customer who seldom comes, and changes their name, is not asked at every visit."""

from inkgate_core.evaluation.measures import Estimate, pooled_rate
from inkgate_core.evaluation.protocols.junk import GOOD_FIRST
from inkgate_core.evaluation.protocols.subjects import (
    Subject,
    UnsupportedError,
    is_refused,
    with_at_least,
)

BETWEEN_VISITS_MS = 7 * 7 * 86_400_000


def infrequent(subjects: list[Subject]) -> Estimate:
    """Give the share of the visits after the first under a new name at which the gate asks again.

    Each customer signs once a visit. After six visits, they sign as the next signer does.
    """
    subjects = with_at_least(subjects, genuine=GOOD_FIRST)
    if len(subjects) < 2:
        raise UnsupportedError("a change of name needs two signers")
    renamed = zip(subjects, subjects[1:] + subjects[:1], strict=True)
    return pooled_rate([_asked_again(old, new) for old, new in renamed])


def _asked_again(old: Subject, new: Subject) -> tuple[int, int]:
    user, profiles = old.after(0), old.profiles[:GOOD_FIRST] + new.profiles[: new.genuine]
    verdicts = [user.sign(n, one, n, n * BETWEEN_VISITS_MS) for n, one in enumerate(profiles)]
    later = verdicts[GOOD_FIRST + 1 :]
    return sum(map(is_refused, later)), len(later)
