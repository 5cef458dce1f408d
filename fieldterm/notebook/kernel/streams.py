"""Sending output to the engine in the order that it was made, each piece with its box.

Python's own writes come here directly. Child processes and native code write to pipes, which are
emptied before each of those, and by a thread in between.
"""

from __future__ import annotations

import codecs
import io
import os
import select
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .connection import Wire

_PIECE_CHARS = 1 << 16
# A line is sent at once, so that a crash cannot take it. In a flood, lines are gathered instead.
_GATHER_SECONDS, _SENDS_BEFORE_GATHERING = 0.03, 50


class Streams:
    def __init__(self, wire: Wire, out: int, err: int, current_box: Callable[[], str]) -> None:
        self._wire, self._current_box = wire, current_box
        self._pipes = {out: "stdout", err: "stderr"}
        self._decoders = {p: codecs.getincrementaldecoder("utf-8")("replace") for p in self._pipes}
        self._poll = select.poll()
        self._source, self._parts, self._size = ("", ""), list[str](), 0
        self._sends = 0
        self._gathering = threading.Event()
        for pipe in self._pipes:
            os.set_inheritable(pipe, False)
            os.set_blocking(pipe, False)
            self._poll.register(pipe, select.POLLIN)

    def install(self) -> None:
        plain = sys.stdout, sys.stderr
        sys.stdout, sys.stderr = (
            _Stream(self, "stdout", plain[0]),
            _Stream(self, "stderr", plain[1]),
        )

        def in_forked_child() -> None:  # It shares our socket, but not our lock.
            sys.stdout, sys.stderr = plain

        os.register_at_fork(after_in_child=in_forked_child)
        for work in (self._watch_pipes, self._send_gathered):
            threading.Thread(target=work, daemon=True).start()

    def leave_pipes(self) -> None:
        """In a forked process, which has none of the threads, and must not read these."""
        for pipe in self._pipes:
            os.close(pipe)
        self._poll, self._gathering = select.poll(), threading.Event()
        self._parts, self._size = [], 0
        threading.Thread(target=self._send_gathered, daemon=True).start()

    def write(self, kind: str, text: str, now: bool) -> None:
        with self._wire:
            self._drain_pipes()
            self._gather(kind, text)
            if now and self._sends < _SENDS_BEFORE_GATHERING:
                self._send()
            if not self._gathering.is_set():
                self._gathering.set()

    def flush(self, then: dict[str, Any] | None = None) -> None:
        """Send all that is waiting, and then this message."""
        for stream in (sys.__stdout__, sys.__stderr__):
            with suppress(OSError, ValueError):
                if stream:
                    stream.flush()
        with self._wire:
            self._drain_pipes()
            self._send()
            if then:
                self._wire.send(then)

    def _gather(self, kind: str, text: str) -> None:
        if not text:
            return
        source = self._current_box(), kind
        if source != self._source:
            self._send()
            self._source = source
        self._parts.append(text)
        self._size += len(text)
        if self._size >= _PIECE_CHARS:
            self._send()

    def _send(self) -> None:
        text, (box, kind) = "".join(self._parts), self._source
        self._parts, self._size = [], 0
        for at in range(0, len(text), _PIECE_CHARS):
            self._sends += 1
            self._wire.send(
                {"box": box, "entry": {"kind": kind, "text": text[at : at + _PIECE_CHARS]}}
            )

    def _drain_pipes(self) -> None:
        for pipe, _ in self._poll.poll(0):
            with suppress(BlockingIOError):
                self._gather(self._pipes[pipe], self._decoders[pipe].decode(os.read(pipe, 1 << 20)))

    def _watch_pipes(self) -> None:
        while select.select(list(self._pipes), [], []):
            self.write("stdout", "", now=True)
            time.sleep(0.002)

    def _send_gathered(self) -> None:
        while self._gathering.wait():
            time.sleep(_GATHER_SECONDS)
            with self._wire:
                self._gathering.clear()
                self._send()
                self._sends = 0


class _Stream(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, streams: Streams, kind: str, plain: Any) -> None:
        self._streams, self._kind, self._plain = streams, kind, plain
        self.buffer = plain.buffer

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        self._streams.write(self._kind, text, now="\n" in text)
        return len(text)

    def flush(self) -> None:
        self._streams.write(self._kind, "", now=True)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return int(self._plain.fileno())

    def reconfigure(self, **options: object) -> None:
        """Scripts call this to get UTF-8 or line buffering, which they have already."""
