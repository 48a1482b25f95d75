from msgspec.structs import replace
from prometheus_client import generate_latest

from inkgate_core.synthetic import SyntheticSigner
from inkgate_schemas.codec import Decoder
from inkgate_schemas.events import Decision, Verdict
from inkgate_streams.embedded import EmbeddedGate
from inkgate_streams.metrics import MAX_DEVICE_MODELS, Metrics
from inkgate_streams.stages.records import VerdictSent
from tests.tills import DOT, signed


def verdict():
    return Decoder(Verdict).decode(EmbeddedGate().send(signed(0, ink=DOT))[0].value)


def models_after(names):
    metrics, judged = Metrics(), verdict()
    metrics.count([VerdictSent(replace(judged, device_model=name), 0) for name in names], 0)
    samples = [sample for family in metrics.registry.collect() for sample in family.samples]
    assert b"user-1" not in generate_latest(metrics.registry)
    return {sample.labels["device_model"] for sample in samples if "device_model" in sample.labels}


def test_device_models_are_bounded_whatever_devices_send():
    assert len(models_after(f"pad {n}" for n in range(1000))) == MAX_DEVICE_MODELS + 1


def test_a_model_name_that_holds_an_id_or_markup_is_not_a_label():
    names = ["STU-540", None, "till-1", "Pad of USER-1", '"} 1\nup{', "<b>", "x" * 200]
    assert models_after(names) == {"STU-540", "unknown", "other"}


def test_shadow_mode_counts_the_decision_that_was_withheld():
    metrics = Metrics()
    shadowed = replace(verdict(), decision=Decision.ACCEPT, shadow_decision=Decision.REACQUIRE)
    metrics.count([VerdictSent(replace(shadowed, attempt=2), 1000)], 1012)
    value = metrics.registry.get_sample_value
    labels = {"decision": "reacquire", "device_model": "unknown"}
    assert value("inkgate_reasons_total", labels | {"reason": "too_simple"}) == 1
    assert value("inkgate_second_tries_total", {"decision": "reacquire"}) == 1
    assert value("inkgate_verdict_latency_seconds_sum") == 0.012


def test_a_replayed_capture_is_counted():
    metrics = Metrics()
    gate = EmbeddedGate(observer=lambda facts: metrics.count(facts, 0))
    ink = SyntheticSigner(1).sign(0, 0)
    gate.send(signed(0, ink=ink) + signed(1, ink=ink))
    assert metrics.registry.get_sample_value("inkgate_copies_total") == 1
    labels = {"note": "copy", "device_model": "unknown"}
    assert metrics.registry.get_sample_value("inkgate_notes_total", labels) == 1
