"""One Apache Kafka broker on loopback, from what `make kafka` installs."""

import os
import subprocess
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from tests.rig.processes import free_port, wait_until

HOME = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "inkgate", "kafka")
JAVA = HOME / "java/bin/java"
QUIET = {"log_level": 0}


def java(*arguments, heap="1g"):
    options = ["-XX:+UseSerialGC", "-Djava.net.preferIPv4Stack=true", f"-Xmx{heap}"]
    # The optimising compiler would take a core for longer than most runs last.
    options += ["-XX:TieredStopAtLevel=1", "-Dzookeeper.jmx.log4j.disable=true"]
    return [JAVA, *options, "-cp", f"{HOME}/jars/*", *map(str, arguments)]


class Broker:
    """`listeners` maps further listeners' names to (protocol, port, advertised port)."""

    def __init__(self, folder, listeners=None, properties=None, port=None):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        port, zookeeper_port = port or free_port(), free_port()
        self.address = f"127.0.0.1:{port}"
        self.zookeeper = f"127.0.0.1:{zookeeper_port}"
        self._processes = {}
        listeners = {"PLAINTEXT": ("PLAINTEXT", port, port)} | (listeners or {})

        def each(template):
            return ",".join(template.format(name, *rest) for name, rest in listeners.items())

        self._write(
            "zookeeper",
            {
                "dataDir": self.folder / "zookeeper",
                "clientPortAddress": "127.0.0.1",
                "clientPort": zookeeper_port,
                "tickTime": 500,
                "forceSync": "no",
            },
        )
        self._write(
            "kafka",
            {
                "broker.id": 1,
                "listeners": each("{0}://127.0.0.1:{2}"),
                "advertised.listeners": each("{0}://127.0.0.1:{3}"),
                "listener.security.protocol.map": each("{0}:{1}"),
                "log.dirs": self.folder / "kafka",
                "zookeeper.connect": self.zookeeper,
                "zookeeper.connection.timeout.ms": 60_000,
                "auto.create.topics.enable": "false",
                "offsets.topic.num.partitions": 1,
                "offsets.topic.replication.factor": 1,
                "transaction.state.log.num.partitions": 1,
                "transaction.state.log.replication.factor": 1,
                "transaction.state.log.min.isr": 1,
                "group.initial.rebalance.delay.ms": 0,
                "group.min.session.timeout.ms": 1000,
                "log.cleaner.backoff.ms": 500,
                "log.cleaner.dedupe.buffer.size": 2**25,
            }
            | (properties or {}),
        )

    def __enter__(self):
        try:
            self._launch("zookeeper", "org.apache.zookeeper.server.ZooKeeperServerMain", "128m")
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        for process in self._processes.values():
            process.kill()
            process.wait()

    def start(self):
        """Start Kafka, and wait until it answers."""
        admin = AdminClient({"bootstrap.servers": self.address} | QUIET)

        def answers():
            # After a kill it exits, until ZooKeeper has let go of its former self.
            if "kafka" not in self._processes or self._processes["kafka"].poll() is not None:
                self._launch("kafka", "kafka.Kafka", "1g")
            try:
                return admin.list_topics(timeout=0.5).brokers
            except KafkaException:
                return False

        wait_until(answers, f"the broker, whose log is in {self.folder}", 180)

    def kill(self):
        """Kill Kafka as a crash would."""
        self._processes["kafka"].kill()
        self._processes["kafka"].wait()

    def _write(self, name, properties):
        lines = "".join(f"{key}={value}\n" for key, value in properties.items())
        (self.folder / f"{name}.properties").write_text(lines)

    def _launch(self, name, main, heap):
        with (self.folder / f"{name}.log").open("ab") as log:
            command = java(main, self.folder / f"{name}.properties", heap=heap)
            self._processes[name] = subprocess.Popen(command, stdout=log, stderr=log)


if __name__ == "__main__":
    import contextlib
    import signal
    import tempfile

    with (
        tempfile.TemporaryDirectory() as scratch,
        Broker(scratch, port=9092) as broker,
        contextlib.suppress(KeyboardInterrupt),
    ):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        print(f"Kafka is at {broker.address}. Ctrl-C stops it and deletes its data.", flush=True)
        signal.pause()
