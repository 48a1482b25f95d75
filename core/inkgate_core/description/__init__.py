"""Measures of one signature that need no history. `profile.py` gathers them in a profile."""
