"""Apache Kafka 4 in KRaft mode on loopback, from the jars that `make kafka` installs."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from tests.rig.processes import free_port, wait_until

JARS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "inkgate", "kafka-4")
QUIET = {"log_level": 0}
CLUSTER_ID = "aW5rZ2F0ZS10ZXN0LXJpZw"

USUAL = {
    "controller.listener.names": "CONTROLLER",
    "auto.create.topics.enable": "false",
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.num.partitions": 3,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "log.cleaner.backoff.ms": 500,
    "log.cleaner.dedupe.buffer.size": 2**25,
    "log.index.size.max.bytes": 2**20,
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 4000,
}
SINGLE = {
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
}


def is_installed():
    return (JARS / "pom.xml").exists() and shutil.which("java")


def java(*arguments, heap="1g", options=(), classes=""):
    usual = ["-XX:+UseSerialGC", "-Djava.net.preferIPv4Stack=true", f"-Xmx{heap}"]
    # The optimising compiler would take a core for longer than most runs last.
    usual += ["-XX:TieredStopAtLevel=1", "-Dlog4j2.level=WARN", "-Xshare:auto"]
    return ["java", *usual, *options, "-cp", f"{JARS}/*:{classes}", *map(str, arguments)]


class Node:
    """One Kafka process. `variables` are added to its environment when it starts."""

    def __init__(self, folder, number, roles, controller, listeners, properties, **java_options):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.number, self.process, self.variables = number, None, {}
        self._java_options = java_options
        bound = {name: port for name, (_, port, _) in listeners.items()}
        if "controller" in roles:
            bound["CONTROLLER"] = controller
        protocols = {name: protocol for name, (protocol, _, _) in listeners.items()}
        settings = USUAL | {
            "node.id": number,
            "process.roles": roles,
            "controller.quorum.voters": f"0@127.0.0.1:{controller}",
            "listeners": _listed("{}://127.0.0.1:{}", bound),
            "listener.security.protocol.map": _listed(
                "{}:{}", protocols | {"CONTROLLER": "PLAINTEXT"}
            ),
            "log.dirs": self.folder / "kafka",
        }
        if listeners:
            advertised = {name: port for name, (_, _, port) in listeners.items()}
            settings["advertised.listeners"] = _listed("{}://127.0.0.1:{}", advertised)
            self.address = f"127.0.0.1:{advertised['PLAINTEXT']}"
        lines = [f"{k}={v}\n" for k, v in (settings | properties).items() if v is not None]
        self._properties = self.folder / "kafka.properties"
        self._properties.write_text("".join(lines))

    def format(self):
        """Start formatting the node's folder, and return that process."""
        tool = ["kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", self._properties]
        return self._launch(tool)

    def launch(self):
        self.process = self._launch(["kafka.Kafka", self._properties])

    def start(self):
        """Start it, and wait until it serves."""
        self.launch()
        self.wait_until_serving()

    def wait_until_serving(self):
        def serves():
            # After a kill it may exit, until the controller has let go of its former self.
            if self.process.poll() is not None:
                self.launch()
            try:
                admin = AdminClient({"bootstrap.servers": self.address} | QUIET)
                return self.number in admin.list_topics(timeout=1).brokers
            except KafkaException:
                return False

        wait_until(serves, f"the broker, whose log is in {self.folder}", 240)

    def stop(self, number=signal.SIGTERM):
        """Shut it down in good order."""
        if self.process:
            self.process.send_signal(number)
            self.process.wait(120)

    def kill(self):
        """Kill it as a crash would."""
        self.stop(signal.SIGKILL)

    def _launch(self, arguments):
        with (self.folder / "kafka.log").open("ab") as log:
            command = java(*arguments, **self._java_options)
            return subprocess.Popen(
                command, stdout=log, stderr=log, env=os.environ | self.variables
            )


class Broker(Node):
    """A broker that is its own controller.

    `listeners` maps further listeners' names to (protocol, port, advertised port).
    """

    def __init__(self, folder, listeners=None, properties=None, port=None, **java_options):
        port = port or free_port()
        listeners = {"PLAINTEXT": ("PLAINTEXT", port, port)} | (listeners or {})
        properties = SINGLE | (properties or {})
        roles = "broker,controller"
        super().__init__(folder, 0, roles, free_port(), listeners, properties, **java_options)

    def __enter__(self):
        _start_all([self], [self])
        return self

    def __exit__(self, *exception):
        self.kill()


class ThreeBrokers:
    """Three brokers, and a controller apart, so that it outlives any two of them.

    `listeners` has each broker's further listeners.
    """

    def __init__(self, folder, listeners=({}, {}, {})):
        controller, folder = free_port(), Path(folder)
        self.controller = Node(folder / "0", 0, "controller", controller, {}, {}, heap="256m")
        self.nodes = {}
        for number, further in enumerate(listeners, 1):
            port = free_port()
            own = {"PLAINTEXT": ("PLAINTEXT", port, port)} | further
            quick = {"replica.lag.time.max.ms": 5000, "replica.fetch.backoff.ms": 200}
            self.nodes[number] = Node(
                folder / str(number), number, "broker", controller, own, quick
            )
        self.address = ",".join(node.address for node in self.nodes.values())

    def __enter__(self):
        _start_all([self.controller, *self.nodes.values()], self.nodes.values())
        return self

    def __exit__(self, *exception):
        for node in (*self.nodes.values(), self.controller):
            node.kill()

    def wait_until_in_sync(self):
        """Wait until all three serve, and every replica has caught up."""

        def in_sync():
            try:
                found = AdminClient({"bootstrap.servers": self.address} | QUIET).list_topics(
                    None, 5
                )
            except KafkaException:
                return False
            partitions = [p for topic in found.topics.values() for p in topic.partitions.values()]
            return len(found.brokers) == 3 and all(
                len(p.isrs) == len(p.replicas) for p in partitions
            )

        wait_until(in_sync, "every replica to be in sync", 240)


def _start_all(nodes, brokers):
    try:
        for node, formatting in [(node, node.format()) for node in nodes]:
            assert formatting.wait(120) == 0, (node.folder / "kafka.log").read_text()
        for node in nodes:
            node.launch()
        for node in brokers:
            node.wait_until_serving()
    except BaseException:
        for node in nodes:
            node.kill()
        raise


def _listed(template, values):
    return ",".join(template.format(*each) for each in values.items())


if __name__ == "__main__":
    import contextlib
    import sys
    import tempfile

    with (
        tempfile.TemporaryDirectory() as scratch,
        Broker(scratch, port=int(sys.argv[1]) if sys.argv[1:] else 9092) as broker,
        contextlib.suppress(KeyboardInterrupt),
    ):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        print(f"Kafka is at {broker.address}. Ctrl-C stops it and deletes its data.", flush=True)
        signal.pause()
