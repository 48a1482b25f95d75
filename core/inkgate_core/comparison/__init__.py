"""Comparators: how far apart two signatures are, and the verifiers built on them."""
