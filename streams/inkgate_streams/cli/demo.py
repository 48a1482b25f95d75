"""`inkgate demo` shows the gate at work on synthetic signatures."""

from collections import Counter, defaultdict
from itertools import islice
from typing import Annotated

import typer

from inkgate_core.policy import Policy
from inkgate_streams.settings import Scoring


def demo(
    policy: Policy,
    scoring: Scoring,
    signatures: Annotated[int, typer.Option(min=1, help="Signatures to send.")] = 1000,
    customers: Annotated[int, typer.Option(min=1, help="Customers who sign them.")] = 40,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same run.")] = 1,
) -> None:
    """Send synthetic signatures and faults through the embedded gate, and sum up."""
    import orjson
    from rich.console import Console
    from rich.table import Column, Table

    from inkgate_schemas import topics
    from inkgate_streams.embedded import EmbeddedGate
    from inkgate_streams.simulation import GENUINE, simulate

    console = Console(highlight=False, markup=False)
    gate = EmbeddedGate(policy, scoring.load())
    attempts = list(islice(simulate(customers=customers, tills=6, seed=seed), signatures))
    kinds = {(a.events[0].user_id, a.events[0].signature_id): a.kind for a in attempts}
    outputs = gate.send(event for attempt in attempts for event in attempt.events) + gate.finish()

    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    reasons: dict[str, Counter[str]] = defaultdict(Counter)
    messages: Counter[str] = Counter()
    enrolled: Counter[str] = Counter()
    for sent in outputs:
        event = orjson.loads(sent.value or b"{}")
        if sent.topic is topics.QUALITY:
            kind = kinds[event["user_id"], event["signature_id"]]
            accepted = event["decision"] == "accept"
            tallies[kind].update(sent=1, accepted=accepted, admitted=event["admitted"])
            reasons[kind].update(event["reasons"][:1])
        elif sent.topic is topics.REACQUIRE:
            messages[event["message"]] += 1
        elif sent.topic is topics.ENROL_READY:
            enrolled[event["user_id"]] += 1

    counts = ("sent", "accepted", "admitted")
    table = Table(
        "Signature",
        *(Column(name.capitalize(), justify="right") for name in counts),
        "Usual reason if not accepted",
        title=f"{signatures} synthetic signatures from {customers} customers",
        caption="Only admitted signatures can become a customer's references.",
    )
    for kind in sorted(tallies, key=lambda kind: (kind != GENUINE, kind)):
        usual = [reason for reason, _ in reasons[kind].most_common(1)]
        table.add_row(kind.replace("_", " "), *(str(tallies[kind][c]) for c in counts), *usual)
    console.print(table)
    console.print("\nWhat the tills showed most:")
    for message, count in messages.most_common(4):
        console.print(f"{count:5}  {message}")
    console.print(
        f"\n{len(enrolled)} of {customers} customers enrolled, and their triplets changed "
        f"{enrolled.total() - len(enrolled)} times as better signatures came."
    )
