"""A throwaway Kafka cluster on loopback, one JVM a node."""

import base64
import random
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from tests.broker.jars import classpath

HOST = "127.0.0.1"
START_TIMEOUT_SECONDS = 180
# Half the start-up time and memory, at some cost in throughput.
LIGHT_JVM = ("-Xms64m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")

# Waits for its input to close, which happens however the parent ends, then takes the cluster's
# folder and process group with it.
_GUARD = 'read _; rm -rf "$0"; kill -9 0'
_handed_out: set[int] = set()


def free_port() -> int:
    """A port below the ephemeral range, so that no client takes it while its server restarts."""
    while True:
        port = random.SystemRandom().randrange(15_000, 32_000)
        if port not in _handed_out and is_free(port):
            _handed_out.add(port)
            return port


def is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


class Node:
    """One broker and controller. It keeps its ports and its data when stopped or killed."""

    def __init__(self, cluster: "Cluster", node_id: int, ports: dict[str, int]) -> None:
        self.id = node_id
        self.ports = ports
        self.proxy_ports = {name: free_port() for name in cluster.proxied}
        self.folder = cluster.folder / f"node-{node_id}"
        self.config = self.folder / "server.properties"
        self.log = self.folder / "server.log"
        self.process: subprocess.Popen[bytes] | None = None
        self._cluster = cluster

    def address(self, listener: str = "PLAINTEXT") -> str:
        return f"{HOST}:{self.ports[listener]}"

    def advertised(self, listener: str) -> str:
        return f"{HOST}:{(self.ports | self.proxy_ports)[listener]}"

    def start(self) -> None:
        self.launch()
        self.wait_until_ready()

    def launch(self) -> None:
        """Start without waiting, since no node is ready until most of the cluster is up."""
        assert self.process is None, f"node {self.id} is already running"
        self.process = self._cluster.java("kafka.Kafka", str(self.config), log=self.log)

    def wait_until_ready(self) -> None:
        assert self.process is not None, f"node {self.id} was not launched"
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while b"Kafka Server started" not in self.log.read_bytes():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise self.failure("start")
            time.sleep(0.1)

    def stop(self) -> None:
        """Shut down cleanly, handing leadership to the other nodes."""
        if self.process:
            self.process.terminate()
            self.process.wait(START_TIMEOUT_SECONDS)
            self.process = None

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None

    def failure(self, action: str) -> RuntimeError:
        ending = self.log.read_text()[-4000:]
        return RuntimeError(f"Kafka node {self.id} did not {action}. Its log ends:\n{ending}")


class Cluster:
    """Starts on entering a `with` block. Nothing of it outlives the block, or this process.

    `listeners` maps further listeners' names to protocols, as in `{"TLS": "SSL"}`. `properties`
    override each node's own. `format_options` go to Kafka's storage tool, as `--add-scram` must.
    `port` fixes the first node's plaintext port. The `proxied` listeners are advertised at other
    ports. `classes` are folders of Java classes, such as a policy.
    """

    def __init__(
        self,
        nodes: int = 1,
        *,
        port: int | None = None,
        listeners: Mapping[str, str] | None = None,
        properties: Mapping[str, object] | None = None,
        format_options: Sequence[str] = (),
        jvm_options: Sequence[str] = LIGHT_JVM,
        proxied: Sequence[str] = (),
        classes: Sequence[str] = (),
    ) -> None:
        self.proxied = proxied
        self._java = ["java", *jvm_options, "-cp", ":".join([classpath(), *classes])]
        self._protocols = {"PLAINTEXT": "PLAINTEXT", "CONTROLLER": "PLAINTEXT", **(listeners or {})}
        self._overrides = properties or {}
        self._format_options = format_options
        self.folder = Path(tempfile.gettempdir(), f"oddwatch-kafka-{uuid.uuid4().hex}")
        self.nodes = [
            Node(self, node_id, {name: free_port() for name in self._protocols})
            for node_id in range(1, nodes + 1)
        ]
        if port:
            self.nodes[0].ports["PLAINTEXT"] = port

    @property
    def bootstrap(self) -> str:
        return self.addresses("PLAINTEXT")

    def addresses(self, listener: str) -> str:
        return ",".join(node.address(listener) for node in self.nodes)

    def __enter__(self) -> Self:
        self.folder.mkdir(mode=0o700)
        self._guard = subprocess.Popen(
            ["sh", "-c", _GUARD, self.folder], stdin=subprocess.PIPE, process_group=0
        )
        try:
            self._format()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        shutil.rmtree(self.folder)
        self._guard.communicate()

    def start(self) -> None:
        """Start every node that is not running."""
        stopped = [node for node in self.nodes if node.process is None]
        for node in stopped:
            node.launch()
        for node in stopped:
            node.wait_until_ready()

    def kill(self) -> None:
        for node in self.nodes:
            node.kill()

    def java(self, *arguments: str, log: Path) -> subprocess.Popen[bytes]:
        return self.spawn([*self._java, *arguments], log)

    def spawn(self, command: list[str], log: Path) -> subprocess.Popen[bytes]:
        """A process that does not outlive the cluster."""
        with log.open("wb") as output:
            return subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                process_group=self._guard.pid,
            )

    def _format(self) -> None:
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).rstrip(b"=").decode()
        tool = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster_id}"]
        jobs = []
        for node in self.nodes:
            node.folder.mkdir()
            properties = self._properties(node).items()
            node.config.write_text("".join(f"{name}={value}\n" for name, value in properties))
            options = ["--config", str(node.config), *self._format_options]
            jobs.append(self.java(*tool, *options, log=node.log))
        for node, job in zip(self.nodes, jobs, strict=True):
            if job.wait(START_TIMEOUT_SECONDS):
                raise node.failure("format its storage")

    def _properties(self, node: Node) -> dict[str, object]:
        listeners = ",".join(f"{name}://{node.address(name)}" for name in self._protocols)
        advertised = ",".join(f"{name}://{node.advertised(name)}" for name in self._protocols)
        replicas = min(len(self.nodes), 3)
        return {
            "process.roles": "broker,controller",
            "node.id": node.id,
            "log.dirs": node.folder / "data",
            "listeners": listeners,
            "advertised.listeners": advertised,
            "listener.security.protocol.map": ",".join(map(":".join, self._protocols.items())),
            "inter.broker.listener.name": "PLAINTEXT",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": ",".join(
                f"{voter.id}@{voter.address('CONTROLLER')}" for voter in self.nodes
            ),
            "default.replication.factor": replicas,
            "offsets.topic.replication.factor": replicas,
            "transaction.state.log.replication.factor": replicas,
            "transaction.state.log.min.isr": min(replicas, 2),
            # The rest make it small, and quick to start and to react.
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
            "log.cleaner.dedupe.buffer.size": 8 << 20,
            "log.index.size.max.bytes": 1 << 20,
            "num.network.threads": 2,
            "num.io.threads": 4,
            **self._overrides,
        }
