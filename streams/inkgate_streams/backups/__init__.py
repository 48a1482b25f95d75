"""Backups of the gate's state, on Kafka or in a gateway's data folder, and restoring them."""
