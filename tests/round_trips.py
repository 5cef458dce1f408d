"""A proxy on loopback that counts how often a database's clients wait for it."""

import selectors
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import connection
from pathlib import Path
from typing import Self

_QUIET_SECONDS = 0.03
_READ_BYTES = 1 << 20
_TERMINATE = b"X\0\0\0\4"
"""What a client sends as it closes. It waits for no answer."""


@dataclass
class Traffic:
    round_trips: int = 0
    sent: int = 0
    received: int = 0


class RoundTripProxy:
    """Passes connections from `port` to a server's Unix socket.

    A round trip starts whenever a client sends after it was answered. While counting, answers are
    held back until the client has gone quiet, as on a slow network. So a pipeline is one round
    trip, however early the server starts to answer it.
    """

    def __init__(self, server_socket: Path | str) -> None:
        self._server_socket = str(server_socket)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        self._traffic: Traffic | None = None
        self._sockets = [self._listener]
        self._threads: list[threading.Thread] = []
        self._is_flowing = threading.Event()
        self._is_flowing.set()
        self._start(self._accept)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.resume()
        for end in self._sockets:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        for thread in self._threads:
            thread.join()
        self._listener.close()

    @contextmanager
    def counting(self) -> Iterator[Traffic]:
        """Count the traffic of all connections during the block."""
        self._traffic = Traffic()
        try:
            yield self._traffic
        finally:
            self._traffic = None

    def stall(self) -> None:
        """Pass nothing on, but keep accepting connections, as a server that has hung does."""
        self._is_flowing.clear()

    def resume(self) -> None:
        self._is_flowing.set()

    def _start(self, target, *arguments) -> None:
        thread = threading.Thread(target=target, args=arguments, daemon=True)
        thread.start()
        self._threads.append(thread)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._sockets.append(client)
                self._start(self._relay, client)

    def _relay(self, client: socket.socket) -> None:
        with client, socket.socket(socket.AF_UNIX) as server, suppress(OSError):
            server.connect(self._server_socket)
            # Never wait to send to the server, which may itself be waiting to send.
            unsent = bytearray()
            was_answered = True
            while True:
                ready, writable = _wait_for(client, server, has_unsent=bool(unsent))
                self._is_flowing.wait()
                if writable:
                    del unsent[: server.send(unsent, socket.MSG_DONTWAIT)]
                if self._traffic and not was_answered and ready == [server]:
                    ready += connection.wait([client], _QUIET_SECONDS)
                if not ready:
                    continue
                data = (client if client in ready else server).recv(_READ_BYTES)
                if not data:
                    server.sendall(unsent)
                    return
                traffic = self._traffic or Traffic()
                if client in ready:
                    traffic.round_trips += was_answered and data != _TERMINATE
                    traffic.sent += len(data)
                    unsent += data
                else:
                    traffic.received += len(data)
                    client.sendall(data)
                was_answered = client not in ready


def _wait_for(
    client: socket.socket, server: socket.socket, has_unsent: bool
) -> tuple[list[socket.socket], bool]:
    """Return the readable sockets, and whether the server can be sent more.

    `select` refuses descriptors above 1023, which a long run of tests can reach.
    """
    with selectors.PollSelector() as selector:
        selector.register(client, selectors.EVENT_READ)
        write = selectors.EVENT_WRITE if has_unsent else 0
        selector.register(server, selectors.EVENT_READ | write)
        events = {key.fileobj: mask for key, mask in selector.select()}
    readable = [each for each in (client, server) if events.get(each, 0) & selectors.EVENT_READ]
    return readable, bool(events.get(server, 0) & selectors.EVENT_WRITE)
