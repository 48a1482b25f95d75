"""What is committed when a stage, a worker or a send fails."""

import signal

import pytest

from inkgate_schemas import topics
from tests.faults import saboteur
from tests.faults.oracle import check_against_embedded
from tests.rig.processes import wait_until
from tests.tills import visit

QUICK = ("--session-timeout-s", 2)


@pytest.fixture
def sabotaged(cluster):
    """Start a worker that will fail at the place given, as soon as it gets there."""
    order = cluster.folder / "sabotage"

    def start(place, *arguments):
        order.write_text(place)
        command = {"command": saboteur.COMMAND, "SABOTAGE": str(order)}
        return cluster.worker(*QUICK, *arguments, **command), order

    return start


def test_a_bug_for_every_record_stops_the_worker_and_commits_nothing(cluster, sabotaged):
    worker, order = sabotaged("")
    worker.wait_until_ready()
    order.write_text("always raise")
    cluster.send(visit(range(4)))
    assert worker.process.wait(180) == 1
    assert "no one record is to blame" in worker.log.splitlines()[-1]
    assert cluster.events(topics.QUALITY) == cluster.events(topics.DEAD_LETTER) == []
    order.unlink()
    worker.start()
    cluster.settle()
    assert check_against_embedded(cluster)["quality"] == 4


def test_a_frozen_owner_that_wakes_cannot_commit_and_its_outputs_are_never_read(cluster, sabotaged):
    former, order = sabotaged("freeze after sending")
    cluster.send(visit(range(3)))
    wait_until(lambda: not order.exists(), "the worker to freeze")
    cluster.worker(*QUICK)
    cluster.send(visit(range(3, 12)))
    cluster.settle()
    former.process.send_signal(signal.SIGCONT)
    former.wait_for(lambda: former.owns and "Owns" in former.log.split("Owns", 1)[1], "its return")
    assert check_against_embedded(cluster)["quality"] == 12
    assert len([*cluster.messages(topics.QUALITY, isolation="read_uncommitted")]) > 12


def test_a_rejected_send_commits_nothing_and_fails_the_health_check(cluster):
    worker = cluster.worker("--stuck-after-s", 2).wait_until_ready()
    cluster.configure(topics.QUALITY, max_message_bytes=100)
    cluster.send(visit(range(3)))
    worker.wait_for(lambda: "keeps failing" in worker.get("/healthz")[1], "the alarm")
    assert worker.get("/healthz")[0] == worker.get("/readyz")[0] == 503
    assert cluster.events(topics.ENROL_READY) == []
    cluster.configure(topics.QUALITY, max_message_bytes=2**20)
    cluster.settle()
    assert check_against_embedded(cluster) == {"quality": 3, "judged": 3, "enrol-ready": 1}
    worker.wait_until_ready()


def test_an_agent_that_dies_fails_the_health_check(cluster, sabotaged):
    worker, order = sabotaged("", "--stuck-after-s", 2)
    worker.wait_until_ready()
    order.write_text("end the agent")
    cluster.send(visit(range(3)))
    worker.wait_for(lambda: "is stuck" in worker.get("/healthz")[1], "the alarm")
