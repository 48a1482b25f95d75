"""Signature quality and enrolment as plain functions, with no Kafka and no asyncio."""
