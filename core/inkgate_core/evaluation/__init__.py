"""Measuring the methods and the gate on a corpus."""
