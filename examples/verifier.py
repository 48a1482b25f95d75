"""A whole verification service: it verifies each new signature, and confirms or revokes it.

    python examples/verifier.py [--from-start] [--confirm-only] --gateway URL
    python examples/verifier.py [--from-start] [--confirm-only] [--broker HOST:PORT] [--prefix P]

It prints a line of JSON for each signature. A gateway's token comes from INKGATE_TOKEN, and a
broker's login and TLS from the other INKGATE_* variables.
"""

import argparse
import asyncio
import json
import os
import uuid
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from inkgate_core.comparison.dtw import DTW
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.events import Command, JudgedSignature
from inkgate_schemas.ink import Ink
from inkgate_schemas.reasons import Note
from inkgate_streams.clients import Connection, NoResultError, Verifier
from inkgate_streams.clients.gateway import GatewayAwayError, GatewayClient
from inkgate_streams.settings import Delivery

# Errors of both kinds are about equally likely here on SVC 2004. Set it from your own data.
THRESHOLD = 1.1
# A revoke undoes the gate's own check, so it takes clearer evidence than a mere mismatch.
REVOKE_ABOVE = 1.25 * THRESHOLD


def distance_of(judged: JudgedSignature, references: Sequence[Ink]) -> float | None:
    """Compare a signature with the triplet before it, if there is one."""
    return DTW.distance(DTW.enrol(references), judged.signature) if references else None


def matches(judged: JudgedSignature, distance: float) -> bool:
    """Say whether a signature matches. A replayed capture never does, however close it is."""
    return distance <= THRESHOLD and Note.COPY not in judged.notes


class Rules:
    """The rules that decide which commands follow from each comparison.

    A forger who tries often enough passes once, so it takes two matches in a row to overrule the
    gate. A `confirm_only` gate holds every signature, doubtful or not, so there one match will do.
    """

    def __init__(self, confirm_only: bool) -> None:
        self._confirm_only = confirm_only
        # The users whose last signature matched, each with its id if it still awaits a confirm.
        self._last_match: dict[str, list[str]] = {}

    def commands(self, judged: JudgedSignature, distance: float | None) -> list[Command]:
        """Confirm matches that the gate held, and revoke a clear mismatch that it admitted."""
        user_id, waiting = judged.user_id, self._last_match.pop(judged.user_id, None)
        if distance is None:
            return []  # Only other evidence, such as an ID check, can vouch for a first signature.
        if not matches(judged, distance):
            is_intruder = judged.admitted and distance > REVOKE_ABOVE
            return [Command(user_id, "revoke", judged.signature_id)] if is_intruder else []
        held = [judged.signature_id] if judged.held else []
        if waiting is None and not self._confirm_only:
            self._last_match[user_id] = held
            return []
        self._last_match[user_id] = []
        return [Command(user_id, "confirm", each) for each in (*(waiting or ()), *held)]


async def carry_out(verifier: Verifier | GatewayClient, command: Command) -> str | None:
    """Give a command's outcome, or None if it is stored and will still be carried out."""
    command.command_id = uuid.uuid4().hex  # With it, sending the command again is safe.
    while True:
        try:
            result = await verifier.command(command)
        except NoResultError:
            return None
        except GatewayAwayError:
            await asyncio.sleep(1)
        else:
            return result.outcome if result else None


async def serve(client: Verifier | GatewayClient, rules: Rules, from_start: bool) -> None:
    """Verify signatures until stopped."""
    async with client as verifier:
        async for judged, triplet in verifier.signatures(from_start=from_start):
            distance, outcomes = None, []
            with suppress(InkgateError):  # The comparator can do nothing with a dot.
                distance = distance_of(judged, triplet.signatures if triplet else [])
            for command in rules.commands(judged, distance):
                outcome = await carry_out(verifier, command)
                outcomes.append([command.command, command.signature_id, outcome])
            report = {
                "user_id": judged.user_id,
                "signature_id": judged.signature_id,
                "match": None if distance is None else matches(judged, distance),
                "distance": distance and round(distance, 3),
                "commands": outcomes,
            }
            print(json.dumps(report), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Verify signatures, and confirm or revoke them.")
    parser.add_argument("--from-start", action="store_true", help="begin with the last day's")
    parser.add_argument(
        "--confirm-only", action="store_true", help="the gate runs with this option"
    )
    parser.add_argument("--gateway", help="a gateway's address, in place of the broker")
    parser.add_argument("--token", help="a verifier's token; better given as INKGATE_TOKEN")
    parser.add_argument("--broker")
    parser.add_argument("--prefix")
    given = vars(parser.parse_args())
    settings = {
        name: value
        for name in (*Connection.__struct_fields__, *Delivery.__struct_fields__)
        if (value := given.get(name) or os.environ.get(f"INKGATE_{name.upper()}"))
    }
    try:
        delivery = msgspec.convert(settings, Delivery, strict=False)
        connection = msgspec.convert(settings, Connection, strict=False)
        client = GatewayClient(delivery) if delivery.gateway else Verifier(connection)
        asyncio.run(serve(client, Rules(given["confirm_only"]), given["from_start"]))
    except (InkgateError, msgspec.ValidationError) as error:
        parser.exit(2, f"{error}\n")
    except KeyboardInterrupt:
        pass
