"""A broker that demands TLS, a login and permissions, and one that is not there yet."""

import asyncio
import contextlib
import subprocess
import sys
import threading
import time
from base64 import b64decode, urlsafe_b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import orjson
import pytest
import trustme
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12
from msgspec.structs import replace

from inkgate_core.quality.model_file import load_model, save_model
from inkgate_schemas import topics
from inkgate_schemas.errors import InkgateError
from inkgate_schemas.events import Command
from inkgate_streams.backups.encryption import Identity
from inkgate_streams.clients import Connection, Till, Verifier
from inkgate_streams.kafka.admin import count_partitions
from tests.programs import REPOSITORY, program
from tests.rig.broker import Broker
from tests.rig.cluster import Cluster
from tests.rig.gateway import EMPTY, running_gateway
from tests.rig.processes import environment, free_port, inkgate
from tests.rig.proxy import Proxy
from tests.rig.worker import Worker
from tests.tills import signed, visit

PASSWORD = "secret-Xy12"
pytestmark = pytest.mark.usefixtures("kafka_installed")


def write_certificates(folder):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    trustme.CA().cert_pem.write_to_path(folder / "other-ca.pem")
    authority.issue_cert("gate").private_key_and_cert_chain_pem.write_to_path(folder / "gate.pem")
    server = authority.issue_cert("127.0.0.1")
    (folder / "keys.p12").write_bytes(
        pkcs12.serialize_key_and_certificates(
            b"broker",
            serialization.load_pem_private_key(server.private_key_pem.bytes(), None),
            x509.load_pem_x509_certificate(server.cert_chain_pems[0].bytes()),
            None,
            serialization.BestAvailableEncryption(b"changeit"),
        )
    )
    trust = ["-importcert", "-noprompt", "-file", folder / "ca.pem", "-storepass", "changeit"]
    keytool = [program("keytool"), *trust, "-keystore", folder / "trust.p12"]
    subprocess.run(keytool, check=True, capture_output=True)


@pytest.fixture(scope="module")
def tap():
    """A proxy to a listener that asks for a token and has no TLS, so that a login can be read."""
    with contextlib.closing(Proxy()) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def secure(kafka_installed, tmp_path_factory, tap):
    """A cluster whose plain listener is its administrator's, and the other listeners' addresses."""
    folder = tmp_path_factory.mktemp("secure")
    write_certificates(folder)
    ports = {"SSL": free_port(), "SASL_SSL": free_port()}
    login = "org.apache.kafka.common.security"
    users = " ".join(
        f'user_{name}="{PASSWORD}"'
        for name in ("gate", "gateway", "till", "verifier", "backup", "restore")
    )
    properties = {
        "ssl.client.auth": "required",
        "ssl.principal.mapping.rules": "RULE:^.*trustme.*$/gate/",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
        # Without a validator of the operator's, Kafka takes unsigned tokens that have not expired.
        "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": (
            f"{login}.oauthbearer.OAuthBearerLoginModule required;"
        ),
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            f"{login}.plain.PlainLoginModule required {users};"
        ),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    for bits in (256, 512):
        key = f"listener.name.sasl_ssl.scram-sha-{bits}.sasl.jaas.config"
        properties[key] = f"{login}.scram.ScramLoginModule required;"
    for store, file in (("keystore", "keys.p12"), ("truststore", "trust.p12")):
        properties[f"ssl.{store}.location"] = folder / file
        properties[f"ssl.{store}.password"] = "changeit"
        properties[f"ssl.{store}.type"] = "PKCS12"
    listeners = {name: (name, port, port) for name, port in ports.items()}
    listeners["TAP"] = ("SASL_PLAINTEXT", tap.target_port, tap.port)
    properties["listener.name.tap.sasl.enabled.mechanisms"] = "OAUTHBEARER"
    tokens = "listener.name.{}.oauthbearer.sasl.jaas.config"
    properties[tokens.format("tap")] = properties[tokens.format("sasl_ssl")]
    with (
        Broker(folder, listeners, properties) as broker,
        Cluster(broker.address, folder) as cluster,
    ):
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            scram = ScramCredentialInfo(mechanism, 4096)
            user = UserScramCredentialUpsertion("gate", scram, PASSWORD.encode())
            cluster.admin.alter_user_scram_credentials([user])["gate"].result()
        grant_least_permissions(cluster)
        yield cluster, {name: f"127.0.0.1:{port}" for name, port in ports.items()}


def grant_least_permissions(cluster):
    """Exactly what docs/operators.md lists."""
    read, write = AclOperation.READ, AclOperation.WRITE
    by_topic = [
        ("till", write, [topics.PEN_SAMPLES]),
        ("till", read, [topics.QUALITY]),
        ("verifier", write, [topics.COMMANDS]),
        ("verifier", read, [topics.ENROL_READY, topics.JUDGED, topics.RESULTS]),
        ("gateway", write, topics.INPUTS),
        ("gateway", read, [topics.RESULTS]),
        ("backup", read, [*topics.INPUTS, *topics.PRIVATE]),
        ("backup", AclOperation.DESCRIBE, topics.TOPICS),
        ("backup", AclOperation.DESCRIBE_CONFIGS, topics.TOPICS),
        ("restore", read, [topics.ENROL_READY]),
    ]
    for user in ("gate", "restore"):
        by_topic += [
            (user, read, [*topics.INPUTS, *topics.PRIVATE]),
            (user, write, [topic for topic in topics.TOPICS if topic not in topics.INPUTS]),
            (user, AclOperation.DESCRIBE_CONFIGS, topics.TOPICS),
        ]
    literal, prefixed = ResourcePatternType.LITERAL, ResourcePatternType.PREFIXED
    grants = [
        (user, operation, ResourceType.TOPIC, cluster.name(topic), literal)
        for user, operation, listed in by_topic
        for topic in listed
    ]
    for user in ("gate", "restore"):
        grants += [
            (user, read, ResourceType.GROUP, f"{cluster.prefix}.", prefixed),
            (user, write, ResourceType.TRANSACTIONAL_ID, f"{cluster.prefix}.", prefixed),
        ]
    bindings = [
        AclBinding(*resource, f"User:{user}", "*", operation, AclPermissionType.ALLOW)
        for user, operation, *resource in grants
    ]
    for done in cluster.admin.create_acls(bindings).values():
        done.result()


def login(cluster, user, mechanism="PLAIN", password=PASSWORD):
    return {
        "INKGATE_TLS_CA": str(cluster.folder / "ca.pem"),
        "INKGATE_SASL_MECHANISM": mechanism,
        "INKGATE_SASL_USERNAME": user,
        "INKGATE_SASL_PASSWORD": password,
    }


def as_connection(cluster, broker, variables):
    settings = {name.removeprefix("INKGATE_").lower(): v for name, v in variables.items()}
    return Connection(broker=broker, prefix=cluster.prefix, **settings)


def token_for(user, lasts_s=3600):
    parts = ({"alg": "none"}, {"sub": user, "exp": int(time.time()) + lasts_s})
    return "".join(
        urlsafe_b64encode(orjson.dumps(part)).decode().rstrip("=") + "." for part in parts
    )


@pytest.fixture
def token_url():
    """An identity provider that gives any client with the password a token in its own name."""

    class Provider(BaseHTTPRequestHandler):
        def do_POST(self):
            form = self.rfile.read(int(self.headers["Content-Length"]))
            user, password = b64decode(self.headers["Authorization"][6:]).decode().split(":")
            is_known = password == PASSWORD and b"grant_type=client_credentials" in form
            self.send_response(200 if is_known else 401)
            self.end_headers()
            self.wfile.write(orjson.dumps({"access_token": token_for(user), "expires_in": 3600}))

    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/token"
        server.shutdown()


@pytest.mark.parametrize("how", ["SCRAM-SHA-512", "OAUTHBEARER", "mutual TLS"])
def test_gate_till_and_verifier_work_with_their_least_permissions(secure, how, token_url):
    cluster, addresses = secure
    if how == "mutual TLS":
        files = ("--tls-ca", cluster.folder / "ca.pem", "--tls-cert", cluster.folder / "gate.pem")
        worker = cluster.worker(*files, broker=addresses["SSL"])
    else:
        options = ("--sasl-token-url", token_url) if how == "OAUTHBEARER" else ()
        variables = login(cluster, "gate", how)
        worker = cluster.worker(*options, broker=addresses["SASL_SSL"], **variables)
    worker.wait_until_ready()

    def connection(user):
        return as_connection(cluster, addresses["SASL_SSL"], login(cluster, user))

    async def sign_enrol_and_revoke():
        async with Till(connection("till"), "till-1") as till:
            for take in range(3):
                answer = await till.conclude(*signed(take, how, by="signature"), timeout_s=60)
                assert answer.verdict.admitted
        async with Verifier(connection("verifier")) as verifier:
            async for update in verifier.updates():
                if update.user_id == how and update.event is None:
                    return update.version
                if update.user_id == how:
                    await verifier.revoke(how, "s0")
        return None

    assert asyncio.run(sign_enrol_and_revoke()) == 2
    if how == "mutual TLS":
        where = ["--broker", addresses["SASL_SSL"], "--prefix", cluster.prefix]
        for variable, value in login(cluster, "gateway").items():
            where += ["--" + variable.removeprefix("INKGATE_").lower().replace("_", "-"), value]
        with running_gateway(cluster.folder, *where, "--answer-timeout-s", 60) as gateway:
            assert gateway.sign("s0", EMPTY).body["reason"] == "empty"
            assert gateway.command("nobody", "erase").body["outcome"] == "unknown_user"
    assert worker.stop() == 0
    assert PASSWORD not in worker.log + repr(connection("till"))


def test_the_example_service_verifies_confirms_and_revokes_with_a_verifiers_login(secure):
    cluster, addresses = secure
    worker = cluster.worker("--confirm-only")
    service = [sys.executable, REPOSITORY / "examples/verifier.py", "--from-start"]
    service += ["--confirm-only", "--broker", addresses["SASL_SSL"], "--prefix", cluster.prefix]
    variables = environment(**login(cluster, "verifier"))
    with subprocess.Popen(service, stdout=subprocess.PIPE, env=variables) as running:
        watchdog = threading.Timer(240, running.kill)
        watchdog.start()
        reports = (r for r in map(orjson.loads, running.stdout) if r["user_id"] == "ann")

        def sign(take, signer=1):
            cluster.send(visit([take], "ann", signer=signer))
            report = next(reports)
            return report["match"], report["commands"]

        try:
            for take in range(3):
                assert sign(take) == (None, [])
                cluster.send([Command("ann", "confirm", f"s{take}")])
            cluster.settle()
            assert sign(3) == (True, [["confirm", "s3", "applied"]])
            assert sign(4, signer=2) == (False, [])
            assert worker.stop() == 0
            worker = cluster.worker("--threshold", 1, "--model", lenient_model(cluster.folder))
            assert sign(5, signer=3) == (False, [["revoke", "s5", "applied"]])
        finally:
            watchdog.cancel()
            running.kill()
            worker.stop()


def test_a_backup_and_its_restore_work_with_their_least_permissions(secure, tmp_path):
    shared, addresses = secure
    file, erasures = tmp_path / "gate.backup", tmp_path / "erasures"

    def run(cluster, user, *arguments):
        where = ("--broker", addresses["SASL_SSL"], "--prefix", cluster.prefix)
        return inkgate(*arguments, *where, **login(shared, user)).stdout

    with Cluster(shared.broker, tmp_path, 1) as source, Cluster(shared.broker, tmp_path, 2) as new:
        grant_least_permissions(source)
        grant_least_permissions(new)
        source.worker()
        source.send(visit(range(3), "ann"))
        source.wait_for(topics.ENROL_READY, 1)
        (identity := tmp_path / "key").write_text(str(key := Identity.generate()))
        assert "Users: 1." in run(source, "backup", "backup", file, "--recipient", key.to_public())
        run(source, "backup", "erasures", erasures)
        run(new, "restore", "restore", file, "--erasures", erasures, "--identity", identity)
        assert [ready["user_id"] for ready in new.events(topics.ENROL_READY)] == ["ann"]


def lenient_model(folder):
    """Write a model by which every accepted signature is admitted."""
    any_form = (0.001, 0.002, 0.003, 0.004, 0.005)
    model = replace(load_model(), max_novelty=100.0, likeness_knots=any_form)
    save_model(model, folder / "lenient.json")
    return folder / "lenient.json"


def test_a_token_from_a_file_and_the_shorter_scram_log_in_too(secure, tmp_path):
    cluster, addresses = secure
    (tmp_path / "token").write_text(token_for("gate") + "\n")
    usual = {"broker": addresses["SASL_SSL"], "prefix": cluster.prefix}
    usual["tls_ca"] = str(cluster.folder / "ca.pem")
    for own in (
        {"sasl_mechanism": "OAUTHBEARER", "sasl_token_file": str(tmp_path / "token")},
        {"sasl_mechanism": "SCRAM-SHA-256", "sasl_username": "gate", "sasl_password": PASSWORD},
    ):
        assert asyncio.run(count_partitions(Connection(**usual, **own))) == cluster.partitions


def test_extensions_go_to_the_broker_with_the_token(secure, tap, tmp_path):
    (cluster, _), passed = secure, []
    tap.rewrite = lambda data: passed.append(data) or data
    (tmp_path / "token").write_text(token := token_for("gate"))
    connection = replace(
        cluster.connection,
        broker=tap.address,
        tls=False,
        sasl_mechanism="OAUTHBEARER",
        sasl_token_file=str(tmp_path / "token"),
        sasl_token_extensions="logicalCluster=lkc-1, identityPoolId=pool-2",
    )
    assert asyncio.run(count_partitions(connection)) == cluster.partitions
    sent = f"{token}\1logicalCluster=lkc-1\1identityPoolId=pool-2\1\1"
    assert sent.encode() in b"".join(passed)
    for wrong in ("logicalCluster", "auth=x", "a=1\1b=2", "a=1,"):
        with pytest.raises(ValueError, match="--sasl-token-extensions"):
            replace(connection, sasl_token_extensions=wrong)


def test_a_worker_whose_token_expires_says_so_and_goes_on_with_a_new_one(secure, tap, tmp_path):
    (token := tmp_path / "token").write_text(token_for("gate"))
    options = ("--no-tls", "--sasl-mechanism", "OAUTHBEARER", "--sasl-token-file", token)
    with Cluster(secure[0].broker, tmp_path, 1) as cluster:
        grant_least_permissions(cluster)
        worker = cluster.worker(*options, "--log-format", "json", broker=tap.address)
        worker.wait_until_ready()
        token.write_text(token_for("gate", lasts_s=-3600))
        tap.reset()
        worker.wait_for(lambda: "Login refused" in worker.log, "the refusal")
        token.write_text(token_for("gate"))
        cluster.send(signed(0))
        assert cluster.wait_for(topics.QUALITY, 1)[0]["admitted"]
        assert worker.stop() == 0
    assert {orjson.loads(line)["level"] for line in worker.log.splitlines()} >= {"INFO", "ERROR"}


def test_what_is_wrong_with_a_connection_is_named_and_no_secret_is(secure, token_url, tmp_path):
    cluster, addresses = secure
    address, good = addresses["SASL_SSL"], login(cluster, "verifier")
    distrustful = good | {"INKGATE_TLS_CA": str(cluster.folder / "other-ca.pem")}
    unknown = login(cluster, "verifier", "OAUTHBEARER", PASSWORD + "!")
    (expired := tmp_path / "token").write_text(token_for("verifier", lasts_s=-3600))
    refused = {"INKGATE_SASL_MECHANISM": "OAUTHBEARER", "INKGATE_SASL_TOKEN_FILE": str(expired)}
    for broker, variables, cause in [
        (address, distrustful, "is not trusted"),
        (address.replace("127.0.0.1", "localhost"), good, "mismatch"),
        (address, login(cluster, "verifier", password=PASSWORD + "!"), "Login refused"),
        (address, good | refused, "Login refused .* the token"),
        (address, login(cluster, "till"), "hidden from this login"),
        (address, {}, "TLS"),
        (address, unknown | {"INKGATE_SASL_TOKEN_URL": token_url}, "status 401"),
        (addresses["SSL"], {"INKGATE_TLS_CA": good["INKGATE_TLS_CA"]}, "TLS"),
    ]:
        with pytest.raises(InkgateError, match=cause) as refusal:
            asyncio.run(count_partitions(as_connection(cluster, broker, variables)))
        (line,) = str(refusal.value).splitlines()
        assert PASSWORD not in line
        assert expired.read_text() not in line
    where = ("--broker", address, "--prefix", cluster.prefix)
    done = inkgate("erase", "user-1", *where, check=False, **good | refused)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, "Login refused" in line) == (1, True)
    assert PASSWORD not in inkgate("run", "--help", **good).stdout


def test_a_worker_waits_for_an_absent_broker_and_then_names_what_it_lacks(tmp_path):
    as_shipped = {"transaction.state.log.replication.factor": None}
    broker = Broker(tmp_path / "broker", properties=as_shipped)
    worker = Worker(broker.address, "inkgate", tmp_path / "no" / "such" / "folder")
    try:
        worker.wait_for(
            lambda: f"No answer from the broker at {broker.address}" in worker.log, "it"
        )
        assert (worker.get("/healthz")[0], worker.get("/readyz")[0]) == (200, 503)
        with broker:
            assert worker.process.wait(120) == 1
            assert "run `inkgate topics create`" in worker.log.splitlines()[-1]
            inkgate("topics", "create", "--broker", broker.address)
            worker.start()
            assert worker.process.wait(120) == 1
        assert "transaction.state.log.replication.factor=3" in worker.log.splitlines()[-1]
    finally:
        worker.kill()
