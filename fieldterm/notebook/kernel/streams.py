"""Captures stdout and stderr, and sends them to the engine in order, labelled with their box.

Python code writes through `sys.stdout` and `sys.stderr`, which are replaced. Child processes and
native code write to two pipes. To keep the order, the pipes are emptied before each Python write;
a thread also empties them in between.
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

from .connection import Connection

_CHUNK_CHARS = 1 << 16
_PIPE_READ_BYTES = 1 << 20
# A line is sent at once, so that a crash cannot lose it. After this many sends in one interval,
# further lines are buffered until the interval ends.
_MAX_SENDS_PER_INTERVAL = 50
_INTERVAL_SECONDS = 0.03


class Streams:
    """Buffers output. The connection's lock guards the buffer too."""

    def __init__(
        self,
        connection: Connection,
        stdout_pipe: int,
        stderr_pipe: int,
        current_box: Callable[[], str],
    ) -> None:
        self._connection = connection
        self._current_box = current_box
        self._pipe_kinds = {stdout_pipe: "stdout", stderr_pipe: "stderr"}
        self._decoders: dict[int, codecs.IncrementalDecoder] = {}
        self._poll = select.poll()
        for pipe in self._pipe_kinds:
            os.set_inheritable(pipe, False)
            os.set_blocking(pipe, False)
            self._poll.register(pipe, select.POLLIN)
            self._decoders[pipe] = codecs.getincrementaldecoder("utf-8")("replace")
        self._buffer: list[str] = []
        self._buffered_chars = 0
        self._buffer_source = ("", "")
        """The box and the kind (`stdout` or `stderr`) that the buffered text came from."""
        self._sends_in_interval = 0
        self._interval_started = threading.Event()

    def install(self) -> None:
        """Replace `sys.stdout` and `sys.stderr`, and start the background threads."""
        original_stdout, original_stderr = sys.stdout, sys.stderr
        sys.stdout = _CapturedStream(self, "stdout", original_stdout)
        sys.stderr = _CapturedStream(self, "stderr", original_stderr)

        def restore_originals() -> None:
            sys.stdout, sys.stderr = original_stdout, original_stderr

        # A forked child shares our socket but not our lock, so it writes to the pipes instead.
        os.register_at_fork(after_in_child=restore_originals)
        threading.Thread(target=self._watch_pipes, daemon=True).start()
        threading.Thread(target=self._send_after_each_interval, daemon=True).start()

    def reset_after_fork(self) -> None:
        """Prepare a forked process: it has none of our threads, and must not read our pipes."""
        for pipe in self._pipe_kinds:
            os.close(pipe)
        self._poll = select.poll()
        self._interval_started = threading.Event()
        self._clear_buffer()
        threading.Thread(target=self._send_after_each_interval, daemon=True).start()

    def write(self, kind: str, text: str, send_now: bool) -> None:
        with self._connection:
            self._drain_pipes()
            self._append(kind, text)
            if send_now and self._sends_in_interval < _MAX_SENDS_PER_INTERVAL:
                self._send_buffer()
            if not self._interval_started.is_set():
                self._interval_started.set()

    def flush(self, message: dict[str, Any] | None = None) -> None:
        """Send all pending output, followed by `message` if there is one."""
        for stream in (sys.__stdout__, sys.__stderr__):
            with suppress(OSError, ValueError):
                if stream:
                    stream.flush()
        with self._connection:
            self._drain_pipes()
            self._send_buffer()
            if message:
                self._connection.send(message)

    def _append(self, kind: str, text: str) -> None:
        if not text:
            return
        source = (self._current_box(), kind)
        if source != self._buffer_source:
            self._send_buffer()
            self._buffer_source = source
        self._buffer.append(text)
        self._buffered_chars += len(text)
        if self._buffered_chars >= _CHUNK_CHARS:
            self._send_buffer()

    def _send_buffer(self) -> None:
        text = "".join(self._buffer)
        box, kind = self._buffer_source
        self._clear_buffer()
        for start in range(0, len(text), _CHUNK_CHARS):
            self._sends_in_interval += 1
            entry = {"kind": kind, "text": text[start : start + _CHUNK_CHARS]}
            self._connection.send({"box": box, "entry": entry})

    def _clear_buffer(self) -> None:
        self._buffer = []
        self._buffered_chars = 0

    def _drain_pipes(self) -> None:
        for pipe, _ in self._poll.poll(0):
            with suppress(BlockingIOError):
                text = self._decoders[pipe].decode(os.read(pipe, _PIPE_READ_BYTES))
                self._append(self._pipe_kinds[pipe], text)

    def _watch_pipes(self) -> None:
        # `select` refuses descriptors above 1023, and two threads cannot share `self._poll`.
        pipes = select.poll()
        for pipe in self._pipe_kinds:
            pipes.register(pipe, select.POLLIN)
        while pipes.poll():
            self.write("stdout", "", send_now=True)  # Every write empties the pipes first.
            time.sleep(0.002)

    def _send_after_each_interval(self) -> None:
        while self._interval_started.wait():
            time.sleep(_INTERVAL_SECONDS)
            with self._connection:
                self._interval_started.clear()
                self._send_buffer()
                self._sends_in_interval = 0


class _CapturedStream(io.TextIOBase):
    """The replacement for `sys.stdout` or `sys.stderr`."""

    encoding = "utf-8"

    def __init__(self, streams: Streams, kind: str, original: Any) -> None:
        self._streams = streams
        self._kind = kind
        self._original = original
        self.buffer = original.buffer

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        self._streams.write(self._kind, text, send_now="\n" in text)
        return len(text)

    def flush(self) -> None:
        self._streams.write(self._kind, "", send_now=True)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return int(self._original.fileno())

    def reconfigure(self, **options: object) -> None:
        """Do nothing. Scripts call this to get UTF-8 or line buffering, which they already have."""
