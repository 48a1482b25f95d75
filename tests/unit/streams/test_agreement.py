"""Workers whose settings differ."""

import msgspec
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from prometheus_client import CollectorRegistry

from inkgate_core.policy import Policy
from inkgate_core.quality.model_file import load_model
from inkgate_streams.kafka.agreement import Agreement
from inkgate_streams.kafka.assignor import Assignment, Holdings, assign_partitions
from inkgate_streams.settings import Lifetimes
from inkgate_streams.stages.batch import Context

MODEL = load_model()


class Worker:
    def __init__(self, expiry_days=400, model=MODEL, **policy):
        self.own = Context(Policy(**policy), model, Lifetimes(expiry_days=expiry_days))
        self._registry = CollectorRegistry()
        self.agreement = Agreement(self.own, self._registry)
        self.metadata = msgspec.json.encode(Holdings(settings=self.agreement.declared))

    def among(self, *metadata):
        """Give its context and its gauge, after a rebalance with others."""
        every = [msgspec.json.decode(each, type=Holdings) for each in (self.metadata, *metadata)]
        share = assign_partitions({str(n): held for n, held in enumerate(every)}, 3, 1)["0"]
        sent = msgspec.json.decode(msgspec.json.encode(share), type=Assignment)
        context = self.agreement.context_among(sent.settings)
        return context, self._registry.get_sample_value("inkgate_settings_differ")


@given(
    st.lists(
        st.builds(
            Worker,
            expiry_days=st.floats(1, 999),
            pool_size=st.integers(3, 32),
            max_held=st.integers(0, 32),
            hold_hours=st.none() | st.floats(1, 99),
            threshold=st.integers(1, 100),
        ),
        min_size=1,
        max_size=4,
    )
)
def test_a_worker_keeps_as_much_as_any_other_would_and_judges_as_it_was_told(workers):
    context, _ = workers[0].among(*(worker.metadata for worker in workers))
    policies = [worker.own.policy for worker in workers]
    holds = [policy.hold_hours for policy in policies]
    assert context.policy.pool_size == max(policy.pool_size for policy in policies)
    assert context.policy.max_held == max(policy.max_held for policy in policies)
    assert context.policy.hold_hours == (None if None in holds else max(holds))
    assert context.lifetimes.expiry_days == max(w.own.lifetimes.expiry_days for w in workers)
    assert context.policy.threshold == policies[0].threshold


def test_a_difference_is_named_and_the_workers_own_settings_return_once_it_ends(caplog):
    worker, other = Worker(pool_size=4), Worker(model=replace(MODEL, max_novelty=9.0))
    assert worker.among(other.metadata)[1] == 1
    assert "--pool-size is 4 here and 12 elsewhere, so 12 applies" in caplog.text
    assert f"--model is {MODEL.name} here and {other.own.model.name} elsewhere" in caplog.text
    assert worker.among(Worker(pool_size=4).metadata) == (worker.own, 0)


def test_release_0_2_may_be_a_member_or_the_leader():
    worker = Worker(pool_size=4)
    assert worker.among(b'{"active":[0],"copies":{"0":7}}') == (worker.own, 0)
    share = msgspec.json.decode(b'{"active":[1],"standby":[],"promised":[]}', type=Assignment)
    assert worker.agreement.context_among(share.settings) == worker.own
