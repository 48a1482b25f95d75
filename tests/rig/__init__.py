"""Real brokers, workers and an outside client, for tests and benchmarks."""
