"""What can stand between a client and a broker: a bad link, or a service that lacks a feature."""

import json
import socket
import struct
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self
from urllib.request import ProxyHandler, Request, build_opener

from tests.broker.cluster import HOST, Cluster, free_port, is_free

METADATA, DELETE_RECORDS, ALTER_CONFIGS = 3, 21, 44  # the numbers of these requests
# For a Cluster. Its listener of this name is advertised at other ports, where a proxy must listen.
PROXIED: dict[str, Any] = {"listeners": {"PROXIED": "PLAINTEXT"}, "proxied": ["PROXIED"]}


class Toxiproxy:
    """The links to a PROXIED cluster. Brokers reach each other directly."""

    def __init__(self, cluster: Cluster, program: str = "toxiproxy-server") -> None:
        self.bootstrap = ",".join(node.advertised("PROXIED") for node in cluster.nodes)
        self._cluster, self._program, self._port = cluster, program, free_port()

    def __enter__(self) -> Self:
        self._process = self._cluster.spawn(
            [self._program, "-host", HOST, "-port", str(self._port)],
            self._cluster.folder / f"toxiproxy-{self._port}.log",
        )
        while is_free(self._port):
            assert self._process.poll() is None, "Toxiproxy did not start"
            time.sleep(0.05)
        for node in self._cluster.nodes:
            ends = {"listen": node.advertised("PROXIED"), "upstream": node.address("PROXIED")}
            self._post("proxies", name=str(node.id), **ends)
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

    def black_hole(self, *node_ids: int) -> None:
        """Connections stay open and carry nothing. With no ids, to any broker."""
        for stream in ("upstream", "downstream"):
            self._spoil(node_ids, type="timeout", stream=stream, attributes={"timeout": 0})

    def cut(self, *node_ids: int) -> None:
        for node_id in node_ids or [node.id for node in self._cluster.nodes]:
            self._post(f"proxies/{node_id}", enabled=False)

    def slow(self, kilobytes_a_second: int, latency_ms: int = 0) -> None:
        """The rate is of each connection's uploads."""
        self._spoil(
            (), type="bandwidth", stream="upstream", attributes={"rate": kilobytes_a_second}
        )
        self._spoil((), type="latency", stream="downstream", attributes={"latency": latency_ms})

    def heal(self) -> None:
        self._post("reset")

    def _spoil(self, node_ids: tuple[int, ...], **toxic: object) -> None:
        for node_id in node_ids or [node.id for node in self._cluster.nodes]:
            self._post(f"proxies/{node_id}/toxics", **toxic)

    def _post(self, path: str, **body: object) -> None:
        request = Request(f"http://{HOST}:{self._port}/{path}", json.dumps(body).encode())
        build_opener(ProxyHandler({})).open(request, timeout=60).close()


class Lacking:
    """Passes all on, but tells clients that the first broker has only these newest versions.

    A version of None takes the request away altogether.
    """

    def __init__(self, cluster: Cluster, newest: Mapping[int, int | None]) -> None:
        self._node, self._newest = cluster.nodes[0], newest
        self.bootstrap = self._node.advertised("PROXIED")

    def __enter__(self) -> Self:
        self._server = socket.create_server((HOST, self._node.proxy_ports["PROXIED"]))
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._server.accept()
                broker = socket.create_connection((HOST, self._node.ports["PROXIED"]))
                for ends in ((client, broker, False), (broker, client, True)):
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source: socket.socket, sink: socket.socket, is_answer: bool) -> None:
        with suppress(OSError, struct.error), sink:
            if is_answer:  # a connection's first is to ApiVersions
                (size,) = struct.unpack(">i", source.recv(4, socket.MSG_WAITALL))
                answer = self._edited(source.recv(size, socket.MSG_WAITALL))
                sink.sendall(struct.pack(">i", len(answer)) + answer)
            while data := source.recv(1 << 16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)

    def _edited(self, answer: bytes) -> bytes:
        """Version 3: a correlation id, an error, a count plus one, and seven bytes for each API."""
        end = 7 + 7 * (answer[6] - 1)
        apis = [
            struct.pack(">hhhb", key, oldest, offered, tags)
            for key, oldest, newest, tags in struct.iter_unpack(">hhhb", answer[7:end])
            if (offered := self._newest.get(key, newest)) is not None
        ]
        return answer[:6] + bytes([len(apis) + 1]) + b"".join(apis) + answer[end:]
