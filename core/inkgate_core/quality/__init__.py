"""Judging a signature by its fidelity, its character and its consistency with the pool."""
