"""The gate on Kafka: Faust agents and tables, and what makes them safe to leave running."""
