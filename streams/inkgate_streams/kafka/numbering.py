"""Numbers the records of `judged` and `enrol-ready`, since Kafka keeps no order across topics.

A partition's records in the two topics count on by one, in the order in which the gate made them.
So a reader can merge them, and can tell that it has missed one.
"""

import time
from collections.abc import Iterable

from inkgate_schemas import topics
from inkgate_streams.stages import keys
from inkgate_streams.stages.records import Outgoing
from inkgate_streams.stages.state import Store

NUMBER_HEADER = "number"

_NUMBERED = (topics.JUDGED, topics.ENROL_READY)


def number_outputs(records: Iterable[Outgoing], pending: Store) -> None:
    """Give records their header, and add the count to the rows that are committed with them."""
    if numbered := [record for record in records if record.topic in _NUMBERED and record.key]:
        # Backups leave the count out. Starting from the time puts a restored gate's records after
        # the old ones, with a gap that tells readers to start again.
        first = int(pending.get(keys.NEXT_NUMBER) or time.time_ns() // 1000)
        for number, record in enumerate(numbered, first):
            record.headers += ((NUMBER_HEADER, b"%d" % number),)
        pending.apply({keys.NEXT_NUMBER: b"%d" % (first + len(numbered))})
