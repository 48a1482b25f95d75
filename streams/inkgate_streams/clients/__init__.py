"""Async clients for tills and verifiers. They load neither Faust nor numba."""

from inkgate_schemas.results import NoResultError, Result
from inkgate_streams.clients.till import Answer, Signing, Till
from inkgate_streams.clients.verifier import Pairing, Update, Verifier
from inkgate_streams.settings import Connection

__all__ = [
    "Answer",
    "Connection",
    "NoResultError",
    "Pairing",
    "Result",
    "Signing",
    "Till",
    "Update",
    "Verifier",
]
