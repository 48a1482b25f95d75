"""These are the enrolment strategies of Guest and Fairhurst 2006, by name.

`enrolment/selection.py` applies them.
"""

from typing import Literal, NamedTuple

MIN_COV_FEATURES = 5
MAX_COV_FEATURES = 33
# The paper's best, on both of its systems.
DEFAULT_COV_FEATURES = 20

Rule = Literal["method1", "method2", "first", "last", "random"]


class Strategy(NamedTuple):
    """A rule, and the session that it draws on: 1, 2, or None for all.

    Method 1 ranks the features by the signer's own COV, and Method 2 by the paper's Table 1.
    """

    rule: Rule
    session: int | None
    highest: bool = False

    @property
    def uses_cov(self) -> bool:
        return self.rule in ("method1", "method2")

    @property
    def name(self) -> str:
        extreme = ("-highest" if self.highest else "-lowest") if self.uses_cov else ""
        return f"{self.rule}{extreme}-{f'session{self.session}' if self.session else 'all'}"


_METHODS: tuple[Rule, ...] = ("method1", "method2")
_SESSIONS = (None, 1, 2)

COV_STRATEGIES = tuple(
    Strategy(method, session, highest)
    for method in _METHODS
    for highest in (False, True)
    for session in _SESSIONS
)
# In the order of the paper's Tables 2 and 3.
BASELINES = (
    *(Strategy("first", session) for session in (1, 2)),
    *(Strategy("last", session) for session in _SESSIONS),
    *(Strategy("random", session) for session in _SESSIONS),
)
STRATEGIES = {strategy.name: strategy for strategy in COV_STRATEGIES + BASELINES}
