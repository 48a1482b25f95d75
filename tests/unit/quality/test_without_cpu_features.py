"""Machines differ in vector width and in fused multiply-add, and must not differ in verdicts."""

import json
import os
import subprocess
import sys

import numpy as np
from numba import config

from inkgate_core.synthetic import FAULTS, JUNK
from inkgate_core.synthetic.harmless import HARMLESS
from tests.programs import REPOSITORY
from tests.unit.quality.signing import DAY, Till, signature


def verdicts():
    """Send each signer's own signatures, then every harmless change, fault and kind of junk."""
    rows = []
    for signer in range(3):
        till, rng = Till(), np.random.default_rng(signer)
        changes = [*[lambda ink, rng: ink] * 8, *(HARMLESS | FAULTS | JUNK).values()]
        for take, change in enumerate(changes):
            own = till.send(str(take), change(signature(take, signer), rng), at=take // 4 * DAY)
            triplet = [*(till.enrolment.triplet or ())]
            rows.append([own.decision, own.score, own.reasons, own.notes, till.pool, triplet])
    return rows


def test_kernels_compiled_for_a_generic_cpu_give_the_same_verdicts():
    command = [sys.executable, "-m", __name__]
    env = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    printed = subprocess.check_output(command, cwd=REPOSITORY, env=env)
    assert json.loads(printed) == {"cpu": "generic", "verdicts": verdicts()}


if __name__ == "__main__":
    print(json.dumps({"cpu": config.CPU_NAME, "verdicts": verdicts()}))
