"""The four stages: plain, deterministic functions of a batch, which know nothing of Kafka."""
