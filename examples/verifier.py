"""A small verification service: enrol from enrol-ready, then verify a file with the DTW comparator.

    python examples/verifier.py USER FILE [--export FOLDER] [--broker HOST:PORT] [--prefix P]

The exit status is 0 for a match, 1 for none and 2 for an error.
"""

import argparse
import asyncio
from pathlib import Path

from inkgate_core.comparison.dtw import DTW
from inkgate_core.formats import read_signature, to_iso_record
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.events import Reference
from inkgate_streams.clients import Connection, Verifier

# Errors of both kinds are about equally likely here on SVC 2004. Set it from your own data.
THRESHOLD = 1.1


async def current_triplet(connection: Connection, user_id: str) -> list[Reference]:
    """Read the topic to its end. A service would follow it, and keep every user's template."""
    triplet: list[Reference] = []
    async with Verifier(connection) as verifier:
        async for update in verifier.updates(follow=False):
            if update.user_id == user_id:
                triplet = update.event.signatures if update.event else []
    if not triplet:
        raise InkgateError(f"{user_id} is not enrolled")
    return triplet


def verify(connection: Connection, user_id: str, file: Path, export: Path | None) -> bool:
    """Say whether a signature is like the user's triplet."""
    probe = read_signature(file)
    triplet = asyncio.run(current_triplet(connection, user_id))
    if export:
        export.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Ids come from tills, so they are not safe as file names.
        for number, reference in enumerate(triplet, 1):
            (export / f"reference-{number}.sdi").write_bytes(to_iso_record(reference))
    distance = DTW.distance(DTW.enrol(triplet), probe)
    matches = distance <= THRESHOLD
    print(f"{'match' if matches else 'no match'}: distance {distance:.2f}, threshold {THRESHOLD}")
    return matches


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Verify a signature against a user's triplet.")
    parser.add_argument("user")
    parser.add_argument("file", type=Path)
    parser.add_argument("--export", type=Path, help="write the triplet here as ISO records")
    parser.add_argument("--broker", default=Connection().broker)
    parser.add_argument("--prefix", default=Connection().prefix)
    given = parser.parse_args()
    try:
        where = Connection(broker=given.broker, prefix=given.prefix)
        parser.exit(0 if verify(where, given.user, given.file, given.export) else 1)
    except (InkgateError, OSError) as error:
        parser.exit(2, f"{error}\n")
