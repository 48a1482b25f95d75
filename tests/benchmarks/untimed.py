"""CPU time in the core for each signature, timed and as each kind of terminal keeps it.

Run `python -m tests.benchmarks.untimed [SIGNERS]`.
"""

import sys
import time

from inkgate_core.in_memory import InMemoryUser
from inkgate_core.policy import Policy
from inkgate_core.profile import describe
from inkgate_core.quality.model_file import load_model
from inkgate_core.synthetic import SyntheticSigner
from inkgate_core.synthetic.harmless import pixel_of
from inkgate_core.synthetic.terminals import TERMINALS, without_time

TAKES, ROUNDS = 20, 5


def microseconds(signers):
    model, start = load_model(), time.process_time()
    for inks in signers:
        user = InMemoryUser(Policy(), model)
        for take, ink in enumerate(inks):
            user.sign(take, describe(ink), take)
    return 1e6 * (time.process_time() - start) / (TAKES * len(signers))


def main(count=20):
    timed = [[SyntheticSigner(seed).sign(0, k) for k in range(TAKES)] for seed in range(count)]
    kinds = {"timed": lambda ink, _: ink, "same points": lambda ink, _: without_time(ink)}
    for name, redraw in (kinds | TERMINALS).items():
        signers = [[redraw(ink, pixel_of(ink)) for ink in inks] for inks in timed]
        print(f"{name:16} {min(microseconds(signers) for _ in range(ROUNDS)):5.0f} µs")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
