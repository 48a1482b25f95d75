"""Bounds on input. Real signatures reach 20,000 samples and a minute."""

MAX_ID_LENGTH = 256
MAX_SAMPLES = 50_000
MAX_DURATION_MS = 10 * 60_000
# Room for epoch milliseconds and 32-bit pressures, and exact in a float64.
MAX_MAGNITUDE = 10**15
MAX_EVENT_BYTES = 6 * 2**20
# Holds a triplet of MAX_SAMPLES each, with every number written at its longest.
MAX_RECORD_BYTES = 20 * 2**20
# Holds 40,000 samples as signature_pad writes them.
MAX_BODY_BYTES = 4 * 2**20
# Brokers may stamp records with clocks that are this far apart.
MAX_CLOCK_SKEW_MS = 65_000
# At one till.
MAX_OPEN_PER_USER = 64
MAX_OPEN_PER_PARTITION = 10_000
MAX_OPEN_BYTES_PER_PARTITION = 64 * 2**20
# What one compressed batch of records may unpack to.
MAX_UNPACKED_BYTES = 64 * 2**20
