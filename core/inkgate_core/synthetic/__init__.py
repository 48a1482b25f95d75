"""Seeded signers, junk and capture faults, for the demo, tests and benchmarks.

`JUNK` and `FAULTS` map a name to a function of (ink with at least one sample, generator).
"""

from inkgate_core.synthetic.faults import FAULTS
from inkgate_core.synthetic.junk import JUNK
from inkgate_core.synthetic.signer import SyntheticSigner, synthetic_corpus

__all__ = ["FAULTS", "JUNK", "SyntheticSigner", "synthetic_corpus"]
