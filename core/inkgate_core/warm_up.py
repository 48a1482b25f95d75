"""Compiles the live kernels ahead of time, so that no customer waits for the compiler."""

from inkgate_core.enrolment.live import Enrolment, enrol, withdraw
from inkgate_core.policy import Policy
from inkgate_core.profile import Profile, describe
from inkgate_core.quality.admission import confirm
from inkgate_core.quality.gate import Arrival, judge
from inkgate_core.quality.history import History
from inkgate_core.quality.model_file import load_model
from inkgate_core.synthetic import SyntheticSigner
from inkgate_core.synthetic.terminals import without_time


def warm_up(policy: Policy | None = None) -> None:
    """Take one synthetic signer through every kernel that the gate runs under a policy."""
    policy = policy or Policy()
    signer, model = SyntheticSigner(0), load_model()
    history, enrolment = History(), Enrolment()
    profiles: dict[str, Profile] = {}
    for take in range(2 * policy.pool_size + 4):
        name, visit = str(take), take // 4
        profiles[name] = describe(signer.sign(visit, take))
        arrival = Arrival(name, 0, 0, str(visit), profiles[name])
        candidates = judge(history, arrival, profiles, policy, model).candidates
        for candidate in candidates or confirm(history, name, 0, profiles, policy):
            enrol(enrolment, candidate, policy)
    describe(without_time(signer.sign(0, 0)))
    for name in enrolment.kept():
        withdraw(enrolment, name, policy)
