"""The gate on Kafka: topics, the group, each partition's input, transaction and recovery."""
