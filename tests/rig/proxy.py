"""A loopback proxy whose link can be cut."""

import contextlib
import socket
import threading
import time

from tests.rig.processes import free_port


class Proxy:
    """While cut it holds all bytes back, and then delivers them late, as a network may."""

    def __init__(self):
        self._server = socket.create_server(("127.0.0.1", 0))
        self.port, self.target_port = self._server.getsockname()[1], free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.listener = ("PLAINTEXT", self.target_port, self.port)
        self.delay_s = 0
        self._open = threading.Event()
        self.cut, self.mend = self._open.clear, self._open.set
        self.mend()
        threading.Thread(target=self._accept, daemon=True).start()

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
            back = threading.Thread(target=self._pump, args=(far, near), daemon=True)
            back.start()
            self._pump(near, far)
            back.join()

    def _pump(self, source, sink):
        with contextlib.suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(2**18):
                self._open.wait()
                time.sleep(self.delay_s)
                sink.sendall(data)
        with contextlib.suppress(OSError):
            self._open.wait()
            sink.shutdown(socket.SHUT_WR)
