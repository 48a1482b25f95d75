"""A seeded signer: one style, natural variation, drift between visits, and forgeries of it."""

import numpy as np

from inkgate_core.corpus import Corpus, Signer, Specimen
from inkgate_core.synthetic.letters import invent_name
from inkgate_core.synthetic.lognormal import Floats, Plan, perform
from inkgate_schemas.ink import Ink

UNITS_PER_MM = 100.0
SAMPLE_RATE_HZ = 100.0
# Independent random streams of one signer.
STYLE, GENUINE, FORGED = range(3)
# The rows of a deviation from the plan, each with one value for each movement.
X, Y, TURN, INTERVAL, PRESSURE = range(5)
STYLE_SPREAD = np.array([0.13, 0.15, 0.22, 0.14, 0.17])[:, None]
TAKE_SPREAD = np.array([0.07, 0.09, 0.12, 0.07, 0.05])[:, None]
FORGERY_SPREAD = np.array([0.22, 0.24, 0.45, 0.35, 0.25])[:, None]


class SyntheticSigner:
    """An invented person who signs on a 100 Hz tablet: about 185 samples in 6 strokes, y up.

    `length` multiplies the name's length: 30 takes about a minute to sign. The same arguments
    always give the same ink.
    """

    def __init__(
        self, seed: int, length: float = 1.0, sample_rate_hz: float = SAMPLE_RATE_HZ
    ) -> None:
        self.seed = seed
        self._period_ms = 1000 / sample_rate_hz
        rng = self._rng(STYLE)
        self._plan = invent_name(rng, round(length * 20 * rng.lognormal(0, 0.3 / length**0.5)))
        shape = (len(STYLE_SPREAD), len(self._plan.turn))
        self._style = STYLE_SPREAD * rng.standard_normal(shape)
        self._drift_phase = rng.uniform(0, 2 * np.pi, shape)
        self._drift_rate = rng.uniform(0.1, 0.9, shape)
        self._unsteadiness = rng.uniform(0.7, 1.3)
        self._size = UNITS_PER_MM * rng.uniform(5.5, 8.5)
        self._slant = rng.normal(0.2, 0.17)
        self._tilt = rng.normal(0.06, 0.06)
        self._tempo_ms = rng.uniform(78, 102)
        self._sigma = rng.uniform(0.2, 0.3)
        self._force = rng.uniform(480, 780)

    def sign(self, visit: int = 0, take: int = 0) -> Ink:
        """Sign. Takes of one visit differ a little, and the hand drifts from visit to visit."""
        rng = self._rng(GENUINE, visit, take)
        drift = TAKE_SPREAD * 1.4 * np.sin(self._drift_phase + self._drift_rate * visit)
        noise = TAKE_SPREAD * self._unsteadiness * rng.standard_normal(drift.shape)
        return self._write(rng, drift + noise, self._tempo_ms, self._sigma, tremor=0.0)

    def forge(self, take: int = 0) -> Ink:
        """Imitate the signer: much the same shape, but slower, shakier and in another rhythm."""
        rng = self._rng(FORGED, take)
        error = FORGERY_SPREAD * rng.standard_normal(self._style.shape)
        # A forger can see the shape, but not the signer's rhythm or pressure.
        error[INTERVAL:] -= self._style[INTERVAL:]
        tempo_ms = self._tempo_ms * rng.uniform(1.15, 2.0)
        return self._write(rng, error, tempo_ms, rng.uniform(0.15, 0.24), rng.uniform(0.004, 0.014))

    def _rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([number % 2**64 for number in (self.seed, *stream)])

    def _write(
        self,
        rng: np.random.Generator,
        deviation: Floats,
        tempo_ms: float,
        sigma: float,
        tremor: float,
    ) -> Ink:
        change = self._style + deviation
        size, tilt, slant, tempo, left, bottom = rng.standard_normal(6)
        plan = Plan(
            self._plan.target + change[X] + 1j * change[Y],
            self._plan.turn + change[TURN],
            self._plan.interval_ms * np.exp(change[INTERVAL] + 0.04 * tempo) * tempo_ms,
            self._plan.down,
        )
        t, point, movement = perform(plan, sigma, self._period_ms)
        if tremor:
            point += tremor * np.exp(1j * (0.055 * t + 0.3 * rng.standard_normal(len(t)).cumsum()))
        point += (self._slant + 0.03 * slant) * point.imag
        point *= self._size * np.exp(0.05 * size + 1j * (self._tilt + 0.02 * tilt))
        point += complex(2000 + 250 * left, 4500 + 250 * bottom)

        stroke = (~plan.down).cumsum()[movement]
        since_touch_ms = t - t[stroke.searchsorted(stroke)]
        force = np.interp(t, plan.interval_ms.cumsum(), np.exp(change[PRESSURE]))
        pressure = self._force * force * (1.1 - 0.75 * np.exp(-since_touch_ms / 45))
        return Ink(
            t=np.rint(t - t[0]).astype(np.int64).tolist(),
            x=np.rint(point.real).astype(np.int64).tolist(),
            y=np.rint(point.imag).astype(np.int64).tolist(),
            stroke=(stroke - stroke[0]).tolist(),
            pressure=np.minimum(pressure, 1023).astype(np.int64).tolist(),
            units_per_mm=UNITS_PER_MM,
            y_axis="up",
        )


def synthetic_corpus(signers: int, seed: int = 0, takes: int = 10, forgeries: int = 20) -> Corpus:
    """Make a corpus shaped like SVC 2004: two sessions of `takes` signatures, and forgeries."""
    corpus = Corpus("synthetic", [])
    for number in range(1, signers + 1):
        hand, name = SyntheticSigner(seed * 1_000_003 + number), f"S{number}"
        genuine = [
            Specimen(f"{name}G{visit * takes + take + 1}", hand.sign(visit, take), visit + 1)
            for visit in range(2)
            for take in range(takes)
        ]
        forged = [Specimen(f"{name}F{take + 1}", hand.forge(take), 1) for take in range(forgeries)]
        corpus.signers.append(Signer(name, genuine, forged))
    return corpus
