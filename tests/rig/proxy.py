"""Loopback proxies whose links can be cut, slowed or reset."""

import contextlib
import socket
import struct
import threading
import time

from tests.rig.broker import ThreeBrokers
from tests.rig.processes import free_port


class Proxy:
    """While cut it holds all bytes back, and then delivers them late, as a network may.

    `rewrite` changes what passes, and must keep its length.
    """

    def __init__(self):
        self._server = socket.create_server(("127.0.0.1", 0))
        self.port, self.target_port = self._server.getsockname()[1], free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.listener = ("PLAINTEXT", self.target_port, self.port)
        self.delay_s, self.rewrite = 0, bytes
        self._connections = set()
        self._open = threading.Event()
        self.cut, self.mend = self._open.clear, self._open.set
        self.mend()
        threading.Thread(target=self._accept, daemon=True).start()

    def reset(self):
        """Break every connection, as a firewall does that has forgotten them."""
        for near in [*self._connections]:
            with contextlib.suppress(OSError):
                near.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                near.shutdown(socket.SHUT_RD)
                self._connections.discard(near)

    @property
    def connections(self):
        """How many are open."""
        return len(self._connections)

    def close(self):
        self.mend()
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._server.accept()
                threading.Thread(target=self._join, args=(near,), daemon=True).start()

    def _join(self, near):
        with (
            near,
            contextlib.suppress(OSError),
            socket.create_connection(("127.0.0.1", self.target_port)) as far,
        ):
            self._connections.add(near)
            back = threading.Thread(target=self._pump, args=(far, near), daemon=True)
            back.start()
            self._pump(near, far)
            if near in self._connections:
                back.join()
            self._connections.discard(near)

    def _pump(self, source, sink):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(2**18):
                self._open.wait()
                time.sleep(self.delay_s)
                sink.sendall(self.rewrite(data))
        with contextlib.suppress(OSError):
            self._open.wait()
            sink.shutdown(socket.SHUT_WR)


class Link:
    """One client's way to three brokers: a proxy for each."""

    def __init__(self):
        self.proxies = [Proxy() for _ in range(3)]

    @contextlib.contextmanager
    def cut(self):
        for proxy in self.proxies:
            proxy.cut()
        try:
            yield
        finally:
            for proxy in self.proxies:
                proxy.mend()

    def reset(self):
        for proxy in self.proxies:
            proxy.reset()


@contextlib.contextmanager
def brokers_behind_links(folder):
    """Yield three brokers, and two links to them."""
    links = [Link(), Link()]
    listeners = [{f"LINK{k}": links[k].proxies[n].listener for k in range(2)} for n in range(3)]
    with contextlib.ExitStack() as stack:
        for proxy in (proxy for link in links for proxy in link.proxies):
            stack.callback(proxy.close)
        yield stack.enter_context(ThreeBrokers(folder, listeners)), links
