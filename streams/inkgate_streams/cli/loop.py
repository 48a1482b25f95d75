"""The event loop of the commands that talk to a broker."""

from collections.abc import Coroutine
from typing import Any, TypeVar

from inkgate_schemas.errors import InkgateError

T = TypeVar("T")


def on_kafka(work: Coroutine[Any, Any, T]) -> T:
    """Run a command's coroutine, with aiokafka's logging off and its errors as one line."""
    import asyncio
    import logging

    from aiokafka.errors import KafkaError

    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)
    try:
        # Under uvloop, a reset connection raises an error that silently ends aiokafka's tasks.
        return asyncio.run(work)
    except KafkaError as error:
        raise InkgateError(f"Kafka: {error}") from None
