"""CPU time of the 33 features beside their NumPy version, and of the live choice of a triplet.

Run `python -m tests.benchmarks.features`. It uses SVC 2004 where INKGATE_TEST_DATA is set.
"""

import json
import os
import time
from pathlib import Path

import numpy as np

from inkgate_core.corpus import read_corpus
from inkgate_core.enrolment.live import Enrolment, enrol
from inkgate_core.features import all_features, features_2006
from inkgate_core.in_memory import InMemoryUser
from inkgate_core.policy import Policy
from inkgate_core.profile import describe
from inkgate_core.quality.model_file import load_model
from inkgate_core.synthetic import synthetic_corpus
from inkgate_core.trace import clean
from inkgate_schemas.ink import Ink
from tests.unit.slow_features import slow_features_2006


def measure() -> dict:
    data = os.environ.get("INKGATE_TEST_DATA")
    corpus = read_corpus(Path(data, "svc2004", "Task2.zip")) if data else synthetic_corpus(40, 0)
    inks = [specimen.ink for signer in corpus.signers for specimen in signer.genuine]
    traces = [clean(ink) for ink in inks]
    results = {"corpus": corpus.name, "usual": _side_by_side(traces)}
    for name, parts in (("long", 10), ("longest", 200)):
        joined = [_joined(inks[at : at + parts]) for at in range(0, len(inks) - parts, parts)]
        results[name] = _side_by_side([clean(ink) for ink in joined])
    profiles = [[(describe(s.ink), s.session) for s in own.genuine] for own in corpus.signers]
    results["live_choice_us"] = {
        strategy: _live_choice_us(profiles, Policy(strategy=strategy))
        for strategy in ("rolling", "method1-lowest-all", "method2-highest-all")
    }
    return results


def _live_choice_us(signers, policy):
    """Time enrolment alone, for each signature that the gate admits."""
    model, streams = load_model(), []
    for profiles in signers:
        user = InMemoryUser(policy, model)
        verdicts = [user.sign(number, *own) for number, own in enumerate(profiles)]
        streams.append([candidate for own in verdicts for candidate in own.candidates])

    def enrol_all(candidates):
        enrolment = Enrolment()
        for candidate in candidates:
            enrol(enrolment, candidate, policy)

    return round(_best_us([enrol_all], streams)[0] * len(streams) / sum(map(len, streams)), 1)


def _joined(inks):
    return Ink(
        x=[x for ink in inks for x in ink.x],
        y=[y for ink in inks for y in ink.y],
        stroke=[1000 * part + stroke for part, ink in enumerate(inks) for stroke in ink.stroke],
        sample_rate_hz=100,
    )


def _side_by_side(traces):
    kernel, numpy, everything = _best_us([features_2006, slow_features_2006, all_features], traces)
    return {
        "samples": round(np.mean([len(trace.x) for trace in traces])),
        "kernel_us": kernel,
        "numpy_us": numpy,
        "speed_up": round(numpy / kernel, 1),
        "all_features_us": everything,
    }


def _best_us(functions, inputs):
    """Time the functions in turn, and keep each one's best round, which excludes compiling."""
    seconds = np.empty((4, len(functions)))
    for turn, place in np.ndindex(seconds.shape):
        started = time.process_time()
        for value in inputs:
            functions[place](value)
        seconds[turn, place] = time.process_time() - started
    return (1e6 * seconds.min(axis=0) / len(inputs)).round(1).tolist()


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
