"""What real workers and gateways of release 0.2 have stored opens whole, by a restart alone."""

import orjson

from inkgate_core.synthetic import SyntheticSigner
from inkgate_schemas import topics
from inkgate_schemas.events import Command
from inkgate_streams.stages import keys
from tests.rig import gateway as gateways
from tests.rig import releases
from tests.rig.cluster import Cluster
from tests.rig.processes import inkgate, wait_until
from tests.tills import signed, triplet, visit

KEPT = ("triplet", "pool", "held", "candidates", "verdicts", "last_seen_at", "expires_at")


def gist(record):
    return {name: record[name] for name in KEPT}


def shown(cluster, user):
    return gist(orjson.loads(cluster.inkgate("user", "show", user, "--json").stdout))


def test_workers_are_replaced_one_by_one_and_the_old_release_then_refuses(broker, tmp_path):
    old_release, users = releases.command_of("0.2"), [f"user-{n}" for n in range(4)]
    with Cluster(broker, tmp_path, partitions=2, create=False) as cluster:
        releases.create_topics("0.2", cluster)
        old = cluster.worker(command=old_release).wait_until_ready(400)
        *begun, last = signed(0, "open", by="sample")
        settled = [e for user in (*users, "erased") for e in visit(range(6), user, by="signature")]
        cluster.send([*settled, *signed(6, signer=99), *begun])
        cluster.settle()
        cluster.send([Command("erased", "erase")])
        cluster.settle()
        before = shown(cluster, "user-1")
        assert before["held"]

        new = cluster.worker()
        wait_until(lambda: new.owns == old.owns == 1, "each release to own a partition", 300)
        assert old.stop() == 0
        wait_until(lambda: new.owns == 2, "the takeover", 180)
        assert shown(cluster, "user-1") == before

        cluster.send([last, *settled, *signed(7), *signed(7, "erased")])
        cluster.settle()
        cluster.send([Command("user-1", "confirm", "s6")])
        cluster.settle()
        verdicts = cluster.events(topics.QUALITY)
        admitted = {(v["user_id"], v["signature_id"]): v["admitted"] for v in verdicts}
        assert len(verdicts) == len(admitted) == len(settled) + 4
        assert (admitted["open", "s0"], admitted["user-1", "s7"]) == (True, True)
        assert not admitted["erased", "s7"]
        assert cluster.events(topics.DEAD_LETTER) == []
        after = shown(cluster, "user-1")
        assert (len(after["pool"]), after["held"]) == (8, [])
        assert all(keys.scope_of(key) for _, key in cluster.table())

        assert new.stop() == 0
        table = cluster.table()
        cluster.send(signed(8))
        old.start()
        assert old.process.wait(180) == 1
        assert "0.3" in old.log.splitlines()[-1]
        assert cluster.table() == table


def test_a_data_folder_a_backup_a_list_and_tokens_all_open(tmp_path, monkeypatch):
    file, listed, data = tmp_path / "old.backup", tmp_path / "erasures", tmp_path / "data"
    inks = [SyntheticSigner(1).sign(1, take) for take in range(7)]
    with monkeypatch.context() as old:
        old.setattr(gateways, "INKGATE", releases.command_of("0.2"))
        with gateways.running_gateway(tmp_path) as gateway:
            for user in ("ann", "bob"):
                for take, ink in enumerate(inks[:6]):
                    assert gateway.sign(f"s{take}", ink, user).status == 200
            options = ("--key", gateway.key_file, "--role", "support", "--name", "desk")
            token = releases.run("0.2", "token", *options).stdout.strip()
            before = gist(gateway.call("/v1/users/ann", token).body)
            releases.run("0.2", "backup", file, "--data-dir", data)
            assert gateway.command("bob", "erase").body["outcome"] == "applied"
    releases.run("0.2", "erasures", listed, "--data-dir", data)
    assert "of which new: 0" in inkgate("erasures", listed, "--data-dir", data).stdout

    with gateways.running_gateway(tmp_path) as gateway:
        assert gist(gateway.call("/v1/users/ann", token).body) == before
        feed = gateway.call("/v1/feed", gateway.token("verifier")).body["events"]
        assert [event["data"] for event in feed] == [before["triplet"]]
        assert gateway.sign("s5", inks[5], "ann").body["decision"] == "accept"
        assert gateway.sign("s6", inks[6], "ann").body["decision"] == "accept"
        assert len(gateway.call("/v1/users/ann", token).body["pool"]) == 7
        assert gateway.sign("late", inks[6], "bob", age_ms=3_600_000).status == 200
        assert gateway.call("/v1/users/bob", token).status == 404
    refused = releases.run(
        "0.2", "serve", "--key", tmp_path / "key", "--data-dir", data, check=False
    )
    assert (refused.returncode, "later release" in refused.stderr) == (1, True)

    done = inkgate("restore", file, "--data-dir", tmp_path / "new/data", "--erasures", listed)
    assert "Erased: 1." in done.stdout
    with gateways.running_gateway(tmp_path / "new") as gateway:
        after = gateway.call("/v1/users/ann", gateway.token("support")).body
        assert (after["pool"], triplet(after["triplet"])) == (
            before["pool"],
            triplet(before["triplet"]),
        )
        assert gateway.call("/v1/users/bob", gateway.token("support")).status == 404
