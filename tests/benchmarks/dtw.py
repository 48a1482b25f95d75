"""CPU time of the DTW kernel beside dtaidistance, with the same 12 channels and 15% band.

Run `python -m tests.benchmarks.dtw`. It uses SVC 2004 where INKGATE_TEST_DATA is set.
"""

import json
import os
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
from dtaidistance import dtw_ndim

from inkgate_core.comparison.dtw import full_series
from inkgate_core.comparison.warping import warp
from inkgate_core.corpus import read_corpus
from inkgate_core.synthetic import synthetic_corpus
from inkgate_core.trace import repair

CHANNELS, BAND = 12, 0.15


def measure() -> dict:
    data = os.environ.get("INKGATE_TEST_DATA")
    corpus = read_corpus(Path(data, "svc2004", "Task2.zip")) if data else synthetic_corpus(40, 0)
    by_signer = [[_series(s.ink) for s in signer.genuine[:10]] for signer in corpus.signers]
    usual = [pair for own in by_signer for pair in pairwise(own)]
    long = [(np.hstack(own[:5]), np.hstack(own[5:])) for own in by_signer]
    return {"corpus": corpus.name, "usual": _side_by_side(usual), "long": _side_by_side(long)}


def _series(ink):
    """The comparator has up to ten channels, so the first are repeated."""
    series = full_series(repair(ink))
    return series[np.arange(CHANNELS) % len(series)]


def _side_by_side(pairs):
    """Each side gets the same numbers in the layout that it prefers."""
    ours = [(a, b, int(BAND * max(a.shape[1], b.shape[1]))) for a, b in pairs]
    theirs = [(a.T.astype(float, "C"), b.T.astype(float, "C"), window) for a, b, window in ours]
    for own, (a, b, window) in zip(ours, theirs, strict=True):
        expected = dtw_ndim.distance_fast(a, b, window=window, inner_dist="euclidean")
        np.testing.assert_allclose(warp(*own), expected, rtol=1e-4)

    def peer(a, b, window):
        # Its default, which spares the square roots that ours takes.
        return dtw_ndim.distance_fast(a, b, window=window)

    rounds = [(_mean_us(warp, ours), _mean_us(peer, theirs)) for _ in range(5)]
    inkgate_us, dtaidistance_us = np.min(rounds, axis=0).tolist()
    return {
        "steps": round(np.mean([a.shape[1] for a, _ in pairs])),
        "inkgate_us": round(inkgate_us, 1),
        "dtaidistance_us": round(dtaidistance_us, 1),
        "speed_up": round(dtaidistance_us / inkgate_us, 1),
    }


def _mean_us(function, calls):
    started = time.process_time()
    for arguments in calls:
        function(*arguments)
    return 1e6 * (time.process_time() - started) / len(calls)


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
