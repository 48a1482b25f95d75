"""The log of a worker or a gateway, on standard error, as text or as lines of JSON."""

import json
import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime

from inkgate_schemas.errors import InkgateError
from inkgate_streams.settings import Logs

log = logging.getLogger(__name__)

# The id of the HTTP request that the current task serves.
request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class JsonFormatter(logging.Formatter):
    """One object for a record. A call adds to it with `extra={"fields": {...}}`."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
        }
        if serving := request_id.get():
            line["request_id"] = serving
        if record.exc_info and record.exc_info[0]:
            # An error's text could quote ink, so only its type and place are told.
            line["error"] = record.exc_info[0].__name__
            line["traceback"] = "".join(traceback.format_tb(record.exc_info[2]))
        return json.dumps(line | getattr(record, "fields", {}), default=str)


@contextmanager
def logging_as(settings: Logs) -> Iterator[None]:
    """Set the log up. As JSON, it also gets the error that ends the block, and the process."""
    is_json = settings.log_format == "json"
    handler = logging.StreamHandler()
    text = logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    handler.setFormatter(JsonFormatter() if is_json else text)
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("inkgate_streams").setLevel(logging.INFO)
    logging.getLogger("mode").setLevel(logging.ERROR)  # It warns of every late timer.
    # Other commands give the line about compiling a handler of its own.
    compiling = logging.getLogger("inkgate_core.jit")
    compiling.handlers, compiling.propagate = [], True
    try:
        yield
    except (InkgateError, OSError) as error:
        if not is_json:
            raise
        log.critical("%s", error)
        raise SystemExit(1) from None
