"""The kernel's socket to the engine."""

from __future__ import annotations

import itertools
import json
import os
import queue
import socket
import threading
from collections.abc import Callable
from typing import Any


class Wire:
    """As a context manager: holds the socket, and holds back an interrupt until it is let go."""

    def __init__(self, handle: int) -> None:
        self._open(handle)

    def reopen(self, handle: int) -> None:
        """In a forked process, which must leave the kernel's socket to the kernel."""
        os.close(self._socket.detach())
        self._open(handle)

    def _open(self, handle: int) -> None:
        os.set_inheritable(handle, False)
        self._socket = socket.socket(fileno=handle)
        self._socket.setblocking(True)
        self._lock = threading.RLock()
        self._main_thread = threading.get_ident()
        self._ids = itertools.count(1)
        self._replies: dict[int, queue.SimpleQueue[dict[str, Any]]] = {}
        self.depth = 0
        """How many times over the main thread holds the socket."""
        self.interrupt_is_due = False

    def __enter__(self) -> None:
        if threading.get_ident() == self._main_thread:
            self.depth += 1
        self._lock.acquire()

    def __exit__(self, *error: object) -> None:
        self._lock.release()
        if threading.get_ident() == self._main_thread:
            self.depth -= 1
            if self.interrupt_is_due and not self.depth:
                self.interrupt_is_due = False
                raise KeyboardInterrupt

    def send(self, message: dict[str, Any]) -> None:
        line = json.dumps(message, ensure_ascii=False).encode("utf-8", "replace") + b"\n"
        with self:
            self._socket.sendall(line)

    def ask(self, service: str, **arguments: Any) -> Any:
        number = next(self._ids)
        replies = self._replies.setdefault(number, queue.SimpleQueue())
        try:
            self.send({"service": service, "id": number, "with": arguments})
            reply = replies.get()
        finally:
            del self._replies[number]
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply["result"]

    def listen(self, on_message: Callable[[dict[str, Any]], None]) -> None:
        """In a thread of its own, until the engine has gone."""
        try:
            for line in self._socket.makefile("rb"):
                message = json.loads(line)
                if message["do"] != "reply":
                    on_message(message)
                elif replies := self._replies.get(message["id"]):
                    replies.put(message)
        finally:
            os._exit(0)
