"""The kernel's socket to the engine, which carries one JSON object a line."""

from __future__ import annotations

import itertools
import json
import os
import queue
import socket
import threading
from collections.abc import Callable
from typing import Any


class Connection:
    """A socket that any thread may write to.

    `with connection:` takes its write lock. A KeyboardInterrupt in the middle of a write would
    corrupt the stream, so the signal handler calls `defer_interrupt` while the main thread is
    writing, and the interrupt is raised when the lock is released.
    """

    def __init__(self, descriptor: int) -> None:
        self._open(descriptor)

    def reopen(self, descriptor: int) -> None:
        """Switch to another socket. A forked process must not use the kernel's."""
        os.close(self._socket.detach())
        self._open(descriptor)

    def _open(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._socket = socket.socket(fileno=descriptor)
        self._socket.setblocking(True)
        self._lock = threading.RLock()
        self._main_thread = threading.get_ident()
        self._main_thread_lock_depth = 0
        self._interrupt_is_deferred = False
        self._request_ids = itertools.count(1)
        self._replies: dict[int, queue.SimpleQueue[dict[str, Any]]] = {}

    def __enter__(self) -> None:
        if threading.get_ident() == self._main_thread:
            self._main_thread_lock_depth += 1
        self._lock.acquire()

    def __exit__(self, *error: object) -> None:
        self._lock.release()
        if threading.get_ident() == self._main_thread:
            self._main_thread_lock_depth -= 1
            if self._interrupt_is_deferred and self._main_thread_lock_depth == 0:
                self._interrupt_is_deferred = False
                raise KeyboardInterrupt

    @property
    def main_thread_is_writing(self) -> bool:
        return self._main_thread_lock_depth > 0

    def defer_interrupt(self) -> None:
        """Raise KeyboardInterrupt in the main thread as soon as it has finished writing."""
        self._interrupt_is_deferred = True

    def send(self, message: dict[str, Any]) -> None:
        line = json.dumps(message, ensure_ascii=False).encode("utf-8", "replace") + b"\n"
        with self:
            self._socket.sendall(line)

    def call_service(self, service: str, **arguments: Any) -> Any:
        """Ask the engine for something, such as an archive search, and wait for the result."""
        request_id = next(self._request_ids)
        replies = self._replies.setdefault(request_id, queue.SimpleQueue())
        try:
            self.send({"service": service, "id": request_id, "with": arguments})
            reply = replies.get()
        finally:
            del self._replies[request_id]
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply["result"]

    def listen(self, on_request: Callable[[dict[str, Any]], None]) -> None:
        """Read messages until the engine has gone, and then exit. Run this in its own thread."""
        try:
            for line in self._socket.makefile("rb"):
                message = json.loads(line)
                if message["do"] != "reply":
                    on_request(message)
                elif replies := self._replies.get(message["id"]):
                    replies.put(message)
        finally:
            os._exit(0)
