"""A rolling change of the workers' settings."""

from inkgate_schemas import topics
from inkgate_schemas.events import Command
from tests.rig.cluster import Cluster
from tests.tills import visit

USERS = [f"user-{n}" for n in range(4)]


def pools_after(cluster, takes):
    """Have each user sign, and give the sizes of their pools."""
    before = len(cluster.events(topics.QUALITY))
    cluster.send([event for user in USERS for event in visit(takes, user, by="signature")])
    cluster.wait_for(topics.QUALITY, before + len(USERS) * len(takes))
    cluster.send(commands := [Command(user, "show", command_id=f"{takes}") for user in USERS])

    def sizes():
        results = [r for r in cluster.events(topics.RESULTS) if r["command_id"] == f"{takes}"]
        return len(results) == len(commands) and {len(r["user"]["pool"]) for r in results}

    return cluster.workers[-1].wait_for(sizes, "the results")


def test_a_smaller_pool_takes_effect_only_once_every_worker_has_it(broker, tmp_path):
    with Cluster(broker, tmp_path, partitions=2) as cluster:
        old = cluster.worker()
        assert pools_after(cluster, range(5)) == {5}
        assert len({m.partition() for m in cluster.messages(topics.QUALITY)}) == 2

        new = cluster.worker("--pool-size", 3).wait_until_ready()
        # Readiness means that it has its share, and could take the other's over.
        new.wait_for(lambda: new.metric("inkgate_partitions"), "its gauges")
        assert (new.owns, new.metric("inkgate_partitions", state="standby")) == (1, 1)
        assert pools_after(cluster, range(5, 6)) == {6}
        for worker in (old, new):
            assert worker.metric("inkgate_settings_differ") == 1
            assert "settings differ: --pool-size" in worker.log

        assert old.stop() == 0
        new.wait_for(lambda: not new.metric("inkgate_settings_differ"), "agreement")
        assert pools_after(cluster, range(6, 7)) == {3}
        assert new.metric("inkgate_info", shadow="false") == 1
