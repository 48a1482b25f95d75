"""`inkgate upgrade`, on what a real worker of release 0.1 has stored."""

import shutil
import subprocess
from collections import Counter

from inkgate_core.synthetic import SyntheticSigner
from inkgate_schemas import topics
from inkgate_schemas.events import Command
from inkgate_streams.old_formats.format_1 import AGENTS
from inkgate_streams.stages import keys
from tests.rig import releases
from tests.rig.cluster import Cluster
from tests.rig.processes import INKGATE, wait_until
from tests.tills import signed, triplet, visit


def run_old(cluster, events, *agents):
    """Send events, and let the named agents alone handle them."""
    cluster.send(events)
    worker = cluster.worker(
        *agents, "--signature-timeout-s", 3600, command=releases.command_of("0.1")
    )
    releases.wait_for_agents(cluster, *agents)
    return worker


def test_everything_is_carried_over_even_if_the_upgrade_is_interrupted(broker, tmp_path):
    with Cluster(broker, tmp_path, partitions=2, create=False) as cluster:
        releases.create_topics("0.1", cluster)
        *begun, last = signed(0, "open", by="sample")
        settled = visit(range(8)) + signed(8, signer=99) + begun
        for user in ("erased", "erased-in-flight", "erased-waiting"):
            settled += visit(range(3), user, signer=2)
        cluster.send(settled)
        old = run_old(cluster, [Command("erased", "erase")], *AGENTS)
        refused = cluster.inkgate("upgrade", "--data-dir", tmp_path / "refused", check=False)
        assert "stop them all first" in refused.stderr
        assert "run `inkgate upgrade`" in cluster.inkgate("run", *own(cluster), check=False).stderr
        assert old.stop() == 0

        events = [*visit(range(3), "before-enrolment"), Command("erased-in-flight", "erase")]
        assert run_old(cluster, events, "assembler", "features", "quality").stop() == 0
        assert run_old(cluster, visit(range(3), "before-features"), "assembler").stop() == 0
        cluster.send([*visit(range(3), "waiting"), Command("erased-waiting", "erase")])
        newest = max(e["version"] for e in cluster.events(topics.ENROL_READY) if is_of(e, "user-1"))

        where = ["--broker", broker, "--prefix", cluster.prefix, "--data-dir", str(old.data_dir)]
        with subprocess.Popen([*INKGATE, "upgrade", *where], stdout=subprocess.PIPE) as first:
            assert b"Partition 0" in first.stdout.readline()
            first.kill()
        assert "run `inkgate upgrade`" in cluster.inkgate("run", *own(cluster), check=False).stderr
        assert "deleted" in cluster.inkgate("upgrade", "--data-dir", old.data_dir).stdout
        wait_until(
            lambda: names(cluster) == {t.name for t in topics.TOPICS}, "the old topics to go"
        )
        assert [path.name for path in (old.data_dir / cluster.prefix).iterdir()] == ["lock"]
        assert cluster.config(topics.COMMANDS)["retention.ms"] == str(30 * topics.DAY_MS)
        assert "need no upgrade" in cluster.inkgate("upgrade").stdout

        stale = cluster.workers[1].data_dir
        shutil.copytree(stale, tmp_path / "worker-3" / "data")
        new = cluster.worker("--strategy", "last-all")
        cluster.send([last, *settled, *signed(20), *signed(21, signer=50)])
        cluster.settle()
        cluster.send([Command("user-1", "confirm", "s8")])
        cluster.settle()
        assert not (new.data_dir / cluster.prefix / "quality").exists()
        assert new.metric("inkgate_input_losses_total") == 0

        verdicts = cluster.events(topics.QUALITY)
        counts = Counter((verdict["user_id"], verdict["signature_id"]) for verdict in verdicts)
        assert (len(counts), set(counts.values())) == (11 + 1 + 6 * 3, {1})
        admitted = {(v["user_id"], v["signature_id"]) for v in verdicts if v["admitted"]}
        assert {("user-1", "s20"), ("open", "s0")} <= admitted
        assert ("user-1", "s21") not in admitted
        assert cluster.events(topics.DEAD_LETTER) == []

        records, events = cluster.records(topics.ENROL_READY), cluster.events(topics.ENROL_READY)
        ready = {record.key.decode(): event for record, event in zip(records, events, strict=True)}
        for user in ("before-enrolment", "before-features", "waiting"):
            assert triplet(ready[user]) == ["s0", "s1", "s2"]
        ink = {each["signature_id"]: each["x"] for each in ready["user-1"]["signatures"]}
        assert ink["s8"] == SyntheticSigner(99).sign(1, 8).x
        assert ready["user-1"]["version"] > newest
        table = cluster.table()
        for user in ("erased", "erased-in-flight", "erased-waiting"):
            assert ready[user] is None
            assert not any(key.startswith(keys.user_key(user) + keys.INK) for _, key in table)

        assert new.stop() == 0
        releases.create_topics("0.1", cluster)
        again = cluster.inkgate("upgrade", "--data-dir", old.data_dir, check=False)
        assert (again.returncode, "would overwrite" in again.stderr) == (1, True)


def own(cluster):
    return ("--data-dir", cluster.folder / "refused", "--metrics-port", 0)


def is_of(event, user):
    return event and event["user_id"] == user


def names(cluster):
    found = cluster.admin.list_topics(timeout=60).topics
    return {name.split(".", 1)[1] for name in found if name.startswith(f"{cluster.prefix}.")}
