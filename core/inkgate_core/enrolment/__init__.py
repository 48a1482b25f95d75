"""Choosing the three signatures that a verifier enrols from."""
