"""The verifier's client and manual. test_connections.py runs the example service under a login."""

import asyncio
from contextlib import aclosing

import orjson
from msgspec.structs import asdict

from inkgate_core.synthetic import SyntheticSigner
from inkgate_schemas import topics
from inkgate_schemas.codec import encode
from inkgate_schemas.events import Command
from inkgate_streams.clients import Verifier
from tests.manual import examples
from tests.tills import visit


def test_each_signature_meets_the_triplet_before_it_until_its_user_is_erased(cluster, capsys):
    async def pairings(count, then=()):
        found = []
        async with (
            Verifier(cluster.connection) as verifier,
            aclosing(verifier.signatures(from_start=True)) as signatures,
            asyncio.timeout(120),
        ):
            async for pairing in signatures:
                found.append(pairing)
                if len(found) == 1:
                    cluster.send(then)
                if len(found) == count:
                    return found
        return None

    def follow_the_manual():
        exec("\n".join(examples("docs/verifiers.md", "python")), names := {})
        asyncio.run(names["keep_templates"](cluster.connection, templates, follow=False))
        asyncio.run(names["verify"](cluster.connection, from_start=True, follow=False))
        return list(templates), len(capsys.readouterr().out.splitlines())

    templates = {}
    cluster.worker("--strategy", "last-all")
    cluster.send(visit(range(5), "u"))
    cluster.wait_for(topics.JUDGED, 5)
    found = asyncio.run(pairings(8, then=visit(range(5, 8), "u")))
    for take, (judged, triplet) in enumerate(found):
        assert judged.signature.x == SyntheticSigner(1).sign(1, take).x
        before = [f"s{n}" for n in range(take - 3, take)] if take >= 3 else None
        assert (triplet and [one.signature_id for one in triplet.signatures]) == before
    assert follow_the_manual() == (["u"], 5)

    cluster.send([Command("u", "erase")])
    cluster.wait_for(topics.RESULTS, 1)
    assert follow_the_manual() == ([], 0)


def test_an_archive_is_imported_after_an_erasure_which_late_ink_cannot_undo(cluster, tmp_path):
    (folder := tmp_path / "old" / "u").mkdir(parents=True)
    for take in range(3):
        labels = {"captured_at": f"2020-01-0{take + 1}T10:00:00Z", "device_id": "old-pad"}
        ink = SyntheticSigner(1).sign(0, take)
        (folder / f"a{take}.json").write_bytes(encode(asdict(ink) | labels))
    cluster.worker()
    cluster.send([Command("u", "erase")])
    cluster.wait_for(topics.RESULTS, 1)
    cluster.send(visit(range(3), "u"))
    assert all("stale" in verdict["notes"] for verdict in cluster.wait_for(topics.QUALITY, 3))
    for outcome in ("applied", "unchanged"):
        lines = cluster.inkgate("import", folder.parent, "--json", "--timeout-s", 120).stdout
        assert [orjson.loads(line)["outcome"] for line in lines.splitlines()] == [outcome] * 3
    (ready,) = cluster.events(topics.ENROL_READY)
    assert [(s["signature_id"], s["captured_at"], s["device_id"]) for s in ready["signatures"]] == [
        (f"a{take}", f"2020-01-0{take + 1}T10:00:00Z", "old-pad") for take in range(3)
    ]
    assert cluster.events(topics.JUDGED) == cluster.events(topics.REACQUIRE) == []
