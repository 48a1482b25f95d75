"""The HTTP contract, which is the same on the embedded gate and on Kafka."""

import asyncio
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
from msgspec.structs import replace

from inkgate_core.synthetic import SyntheticSigner
from inkgate_schemas import topics
from inkgate_schemas.codec import encode
from inkgate_schemas.reasons import REFER_MESSAGE
from inkgate_streams.clients import Connection, NoResultError, Verifier
from tests.rig.broker import Broker
from tests.rig.cluster import Cluster
from tests.rig.gateway import EMPTY, running_gateway
from tests.rig.processes import environment, inkgate, wait_until
from tests.tills import DOT, triplet, visit

SIGNER = SyntheticSigner(1)
PATIENT = ("--answer-timeout-s", 60)


@pytest.fixture(scope="module", params=["embedded", "kafka"])
def gateways(request, tmp_path_factory):
    """Two gateways of one gate, and the options by which the command line reaches that gate."""
    folder = tmp_path_factory.mktemp("gateways")
    with ExitStack() as exits:
        if request.param == "embedded":
            first = second = exits.enter_context(running_gateway(folder))
            options = ["--gateway", first.url, "--token", first.token("support")]
        else:
            cluster = exits.enter_context(Cluster(request.getfixturevalue("broker"), folder))
            worker = cluster.worker()
            options = ["--broker", cluster.broker, "--prefix", cluster.prefix]
            first = exits.enter_context(running_gateway(folder, *options, *PATIENT))
            second = exits.enter_context(running_gateway(folder, *options, *PATIENT))
            worker.wait_until_ready()
        yield first, second, options


@pytest.fixture
def gateway(gateways):
    return gateways[0]


def enrol(gateway, user):
    for take in range(3):
        assert gateway.sign(f"s{take}", SIGNER.sign(0, take), user).body["decision"] == "accept"


def record_of(gateway, user):
    return gateway.call(f"/v1/users/{quote(user, safe='')}", gateway.token("support"))


def test_a_till_is_told_what_to_do_and_nothing_else(gateway):
    assert gateway.sign("s", SIGNER.sign(0, 0), "ada").body == {
        "signature_id": "s",
        "decision": "accept",
        "reason": None,
        "message": None,
        "attempt": 1,
    }
    answers = [gateway.sign(name, DOT, "ada").body for name in "abc"]
    assert [(a["decision"], a["attempt"]) for a in answers] == [
        ("reacquire", 1),
        ("reacquire", 2),
        ("refer", 3),
    ]
    assert answers[-1]["message"] == REFER_MESSAGE


def test_the_token_names_the_till_whatever_the_body_says(gateway):
    ink, token = SIGNER.sign(0, 0), gateway.token(name="till-7")
    assert gateway.sign("s", ink, "bo", token, device_id="till-8").body["field"] == "device_id"
    gateway.sign("s", ink, "bo", token)
    assert [one["device_id"] for one in record_of(gateway, "bo").body["pool"]] == ["till-7"]


@pytest.mark.parametrize("user", ["cy", None])
def test_a_repeat_gets_the_first_answer_on_any_gateway(gateways, user):
    first, second, _ = gateways
    answer = first.sign("a", DOT, user).body
    first.sign("b", DOT, user)
    assert second.sign("a", DOT, user, captured_at="2026-01-01T00:00:00Z").body == answer
    assert second.sign("a", DOT, user, queued=True).body == answer | {"message": None}
    status, problem, _ = second.sign("a", SIGNER.sign(0, 0), user)
    assert (status, problem["field"]) == (409, "signature_id")
    assert first.sign("a", DOT, user).body == answer


def test_a_till_never_gets_another_tills_answer(gateway):
    other = gateway.token(name="till-2")
    assert gateway.sign("s", DOT, "di").status == gateway.sign("s", DOT).status == 200
    assert gateway.sign("s", DOT, "di", other).status == 409
    assert gateway.sign("s", SIGNER.sign(0, 0), None, other).body["decision"] == "accept"


def test_of_two_inks_that_race_under_one_id_exactly_one_is_judged(gateways):
    inks = [DOT, SIGNER.sign(0, 0)]
    with ThreadPoolExecutor(8) as threads:
        replies = [*threads.map(lambda n: gateways[n // 4].sign("s", inks[n % 2], "ed"), range(8))]
    assert [reply.status for reply in replies] in ([200, 409] * 4, [409, 200] * 4)
    (verdict,) = record_of(gateways[0], "ed").body["verdicts"]
    assert {r.body["decision"] for r in replies if r.status == 200} == {verdict["decision"]}


def test_an_empty_pad_and_a_queued_signature_are_no_attempts(gateway):
    for name in "abcd":
        assert gateway.sign(name, EMPTY, "flo").body["decision"] == "reacquire"
        assert gateway.sign(f"queued-{name}", DOT, "flo", queued=True).body["message"] is None
    assert gateway.sign("e", DOT, "flo").body["attempt"] == 1


def test_a_guest_is_not_asked_for_ever(gateway):
    decisions = [gateway.sign(f"try-{n}", DOT, attempt=n).body["decision"] for n in (1, 2, 3)]
    assert decisions == ["reacquire", "reacquire", "refer"]


def test_a_verifier_gets_the_triplet_of_a_user_with_any_id(gateway):
    user, token = "a/b ü{?#%2F}", gateway.token("verifier")
    path = f"/v1/users/{quote(user, safe='')}/triplet"
    assert gateway.call(path, token).status == 404
    enrol(gateway, user)
    ready = gateway.call(path, token).body
    assert (ready["user_id"], triplet(ready)) == (user, ["s0", "s1", "s2"])
    assert ready["signatures"][0]["x"] == SIGNER.sign(0, 0).x
    assert ready == record_of(gateway, user).body["triplet"]
    result = gateway.command(user, "revoke", "verifier", signature_id="s1", command_id="c").body
    assert (result["command_id"], result["outcome"]) == ("c", "applied")
    assert gateway.call(path, token).status == 404


def test_the_command_line_waits_and_fails_unless_the_command_holds(gateways):
    gateway, _, options = gateways

    def run(*arguments):
        done = inkgate(*arguments, *options, check=False)
        return done.returncode, done.stdout + done.stderr

    enrol(gateway, "dora")
    gateway.sign("\x1b[2J", DOT, "dora")
    status, text = run("user", "show", "dora")
    assert status == 0
    assert all(word in text for word in ("Enrolled", "till-1", "reacquire", r"\x1b[2J"))
    assert json.loads(run("user", "show", "dora", "--json")[1]) == record_of(gateway, "dora").body
    assert run("confirm", "dora", "s0")[0] == 0
    status, text = run("confirm", "dora", "s9")
    assert (status, "unknown_signature" in text) == (1, True)
    status, text = run("erase", "Dora")
    assert (status, "unknown_user" in text) == (1, True)
    status, text = run("erase", "dora")
    assert (status, "will be gone by" in text) == (0, True)
    assert gateway.sign("s0", SIGNER.sign(0, 0), "dora").body["decision"] == "accept"
    assert record_of(gateway, "dora").status == 404


def test_the_running_gateway_keeps_to_its_openapi_document(tmp_path):
    with running_gateway(tmp_path, "--rate-limit", 10_000) as gateway:
        enrol(gateway, "0")  # The first id that is tried.
        command = [Path(sys.executable).with_name("schemathesis"), "run"]
        command += [f"{gateway.url}/openapi.json", "--seed", "1", "--max-examples", "25"]
        # No schema can say that columns have equal lengths, or that an id is still unused.
        command += ["--checks", "all", "--exclude-checks", "positive_data_acceptance"]
        for role, only in (("till", "--include-path"), ("support", "--exclude-path")):
            login = ["--header", f"Authorization: Bearer {gateway.token(role)}"]
            done = subprocess.run(
                [*command, *login, only, "/v1/signatures"],
                cwd=tmp_path,
                env=environment(),
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, done.stdout + done.stderr


def test_without_a_worker_a_signature_is_stored_and_judged_later(cluster, tmp_path):
    options = ["--broker", cluster.broker, "--prefix", cluster.prefix]
    with running_gateway(tmp_path, *options) as gateway:

        def post_until(status):
            return wait_until(
                lambda: (reply := gateway.sign("s", DOT, "u")).status == status and reply, status
            )

        assert post_until(202).body == {"signature_id": "s"}
        late = inkgate("erase", "other", *options, "--timeout-s", 2, check=False)
        assert (late.returncode, "no result came in time" in late.stderr) == (1, True)
        assert inkgate("erase", "other", *options, "--no-wait").returncode == 0
        cluster.worker()
        assert post_until(200).body["attempt"] == 1
        assert len(record_of(gateway, "u").body["verdicts"]) == 1


def test_the_verifiers_client_gets_each_commands_own_result(cluster):
    async def command():
        async with Verifier(Connection(broker=cluster.broker, prefix=cluster.prefix)) as verifier:
            with pytest.raises(NoResultError):
                await verifier.confirm("user-1", "s0", timeout_s=3)
            cluster.worker()
            return await asyncio.gather(
                verifier.confirm("user-1", "s0", 300),
                verifier.confirm("user-1", "s9", 300),
                verifier.revoke("user-1", "s1", 300),
                verifier.revoke("User-1", "s1", 300),
            )

    cluster.send(visit(range(3)))
    outcomes = [result.outcome for result in asyncio.run(command())]
    assert outcomes == ["unchanged", "unknown_signature", "applied", "unknown_user"]


def test_on_a_broker_with_small_records_nothing_is_cut_short(cluster, tmp_path):
    for topic in topics.TOPICS:
        cluster.configure(topic, max_message_bytes=2**20)
    cluster.worker()
    options = ["--broker", cluster.broker, "--prefix", cluster.prefix, *PATIENT]
    with running_gateway(tmp_path, *options) as gateway:
        assert gateway.sign("huge", resampled(SIGNER.sign(0, 0), 30_000), "u").status == 413
        inks = [resampled(SIGNER.sign(0, take), 4000) for take in range(8)]
        assert len(encode(inks)) > 2**20
        for take, ink in enumerate(inks):
            assert gateway.sign(f"s{take}", ink, "u").status == 200
        user = record_of(gateway, "u").body
        kept = sorted(user["pool"] + user["held"], key=lambda one: one["signature_id"])
        assert [one["x"] for one in kept] == [ink.x for ink in inks]


def resampled(ink, samples):
    places = np.linspace(0, len(ink.x) - 1, samples)
    t, x, y = (np.interp(places, range(len(c)), c).tolist() for c in (ink.t, ink.x, ink.y))
    t = [time * samples / 3000 for time in t]
    return replace(ink, t=t, x=x, y=y, stroke=[ink.stroke[int(p)] for p in places], pressure=None)


def test_a_gateway_says_when_the_broker_is_away_and_carries_on_after(kafka_installed, tmp_path):
    with Broker(tmp_path / "broker") as broker, Cluster(broker.address, tmp_path, 1) as cluster:
        cluster.worker()
        options = ["--broker", cluster.broker, "--prefix", cluster.prefix]
        with running_gateway(tmp_path, *options) as gateway:
            wait_until(lambda: gateway.sign("a", DOT, "u").status == 200, "the first verdict")
            broker.kill()
            refusal = gateway.sign("b", DOT, "u")
            assert (refusal.status, refusal.headers["Retry-After"]) == (503, "1")
            wait_until(lambda: gateway.call("/readyz").status == 503, "the check to fail")
            broker.start()
            wait_until(lambda: gateway.sign("b", DOT, "u").status == 200, "the second verdict")
            wait_until(lambda: gateway.call("/readyz").status == 200, "the check to pass")
            assert gateway.sign("b", DOT, "u").body["attempt"] == 2
