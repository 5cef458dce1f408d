"""Pulling one host's logs over ssh. The archive is not locked, so a slow host delays nothing."""

import os
import shlex
import subprocess
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Struct

from fieldterm.chatlog.hosts import sender
from fieldterm.chatlog.hosts.mirror import Mirror, PulledFile
from fieldterm.chatlog.sources.default_paths import declared_places
from fieldterm.errors import FieldtermError
from fieldterm.folders import make_private
from fieldterm.locks import file_lock
from fieldterm.logs import logger

_BOOTSTRAP = "import json, sys; exec(json.loads(sys.stdin.buffer.readline()))"
"""Runs the program in the first line of its input, which is `sender.py`."""
_SSH_OPTIONS = (
    "-o ConnectTimeout=8 -o ServerAliveInterval=10 -o ServerAliveCountMax=3"
    # A pull takes nothing that the ssh config sets up for logins: no terminal, agent, display,
    # ports or commands. It may use a shared connection, but starts none for logins to inherit.
    " -T -a -x -o ClearAllForwardings=yes -o RemoteCommand=none -o PermitLocalCommand=no"
    " -o ControlMaster=no"
)
_MAX_LINE_BYTES = 1 << 16
_COMMAND_NOT_FOUND = 127


class _SenderLine(Struct):
    """One line from the sender. It starts a file, announces a chunk, or ends a file or the pull."""

    path: str = ""
    offset: int = 0
    stamp: str = ""
    modified: float = 0.0
    packed: int = 0
    """The size of the compressed chunk that follows this line."""
    digest: str = ""
    problem: str = ""
    done: bool = False


class PullResult(Struct):
    """How much was pulled from one host, and what went wrong."""

    host: str
    files: int = 0
    bytes: int = 0
    """The number of bytes received, after decompression."""
    skipped: list[tuple[str, str]] = []
    error: str = ""


def pull(
    mirror: Mirror, paths: list[str], ssh: list[str], on_bytes: Callable[[int], None] | None = None
) -> PullResult:
    """Copy what is new on the mirror's host.

    `paths` are remembered for later pulls, and when they are given ssh may ask for a password.
    With none, the remembered paths are pulled and ssh asks for nothing.
    """
    result = PullResult(mirror.host)
    with file_lock(make_private(mirror.folder.parent) / f"{mirror.host}.lock"):
        try:
            mirror.load()
            _Pull(mirror, result, on_bytes).run(paths, ssh)
        except (FieldtermError, OSError) as error:
            logger().exception("A pull failed after %d files", result.files)
            result.error = getattr(error, "strerror", None) or str(error)
    return result


class _Pull:
    """One run of the sender on a host."""

    def __init__(
        self, mirror: Mirror, result: PullResult, on_bytes: Callable[[int], None] | None
    ) -> None:
        self._mirror = mirror
        self._result = result
        self._on_bytes = on_bytes
        self._known_files = mirror.intact_files()

    def run(self, paths: list[str], ssh: list[str]) -> None:
        command = [*ssh, *_SSH_OPTIONS.split()]
        if not paths:
            command += ["-o", "BatchMode=yes"]
        command += [self._mirror.host, shlex.join(["python3", "-c", _BOOTSTRAP])]
        with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stderr:
            for value in (Path(sender.__file__).read_text(), self._request(paths)):
                stdin.write(msgspec.json.encode(value) + b"\n")
            stdin.seek(0)
            process = subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE, stderr=stderr)
            assert process.stdout
            # A login script may print before our program starts.
            was_reached = f"{sender.GREETING}\n".encode() in iter(process.stdout.readline, b"")
            try:
                if was_reached and self._receive_all(process.stdout):
                    return
                with suppress(subprocess.TimeoutExpired):
                    process.wait(5)
            finally:
                process.kill()
                process.communicate()
                if was_reached:
                    self._remember(paths)
            stderr.seek(0)
            last_error = stderr.read().decode(errors="replace").strip().rpartition("\n")[2][:200]
        if process.returncode == _COMMAND_NOT_FOUND:
            raise FieldtermError("it has no python3, which is needed to read its logs")
        problem = "the connection was lost" if was_reached else "it cannot be reached"
        raise FieldtermError(f"{problem} ({last_error})" if last_error else problem)

    def _request(self, paths: list[str]) -> dict[str, object]:
        """Tell the sender where to look, and what we already have."""
        wanted = paths or self._mirror.record.paths
        places = []
        if "" in wanted:
            places = [place for place in declared_places() if place.can_be_pulled]
        return {
            "paths": [path for path in wanted if path],
            "places": [(place.variable, place.below, place.defaults) for place in places],
            "known": self._known_files,
            "forgotten": self._mirror.record.forgotten,
        }

    def _remember(self, paths: list[str]) -> None:
        """Save the record, with the newly named paths that the host turned out to have."""
        record = self._mirror.record
        missing = {path for path, _ in self._result.skipped if path in paths}
        record.paths = sorted({*record.paths, *paths} - missing)
        self._mirror.save()

    def _receive_all(self, stream: IO[bytes]) -> bool:
        """Receive files until the sender is done. Returns False if the stream ended before that."""
        line = _read_line(stream)
        while line and not line.done:
            if line.problem:
                self._result.skipped.append((line.path, line.problem))
            else:
                line = self._receive_file(line, stream)
                if line is None or not line.digest:
                    continue  # The stream ended, or this line says why the file was not finished.
            line = _read_line(stream)
        return line is not None

    def _receive_file(self, header: _SenderLine, stream: IO[bytes]) -> _SenderLine | None:
        """Receive one file, and return the line that ended it. A new file appears only whole."""
        mirror = self._mirror
        target = mirror.local_path(header.path)
        known = self._known_files.get(header.path)
        if header.offset and (known is None or header.offset != known.size):
            raise FieldtermError("it sent a piece that does not fit our copy")
        make_private(target.parent)
        destination = target if header.offset else mirror.folder / "partial"
        with open(os.open(destination, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.seek(header.offset)
            last_line = self._receive_chunks(stream, file)
            if last_line is None or not last_line.digest:
                return last_line
            size = file.truncate()
        with suppress(OverflowError, ValueError):
            os.utime(destination, (header.modified, header.modified))
        os.replace(destination, target)
        mirror.record.files[header.path] = PulledFile(header.stamp, size, last_line.digest)
        self._result.files += 1
        return last_line

    def _receive_chunks(self, stream: IO[bytes], file: IO[bytes]) -> _SenderLine | None:
        """Write chunks to the file, and return the first line that announces none."""
        while (line := _read_line(stream)) and 0 < line.packed <= 2 * sender.CHUNK_BYTES:
            compressed = stream.read(line.packed)
            if len(compressed) < line.packed:
                return None
            try:
                chunk = zlib.decompressobj().decompress(compressed, sender.CHUNK_BYTES)
            except zlib.error:
                raise FieldtermError("it sent a damaged piece") from None
            self._result.bytes += file.write(chunk)
            if self._on_bytes:
                self._on_bytes(self._result.bytes)
        return line


def _read_line(stream: IO[bytes]) -> _SenderLine | None:
    """Read the sender's next line. Returns None if the stream has ended or is damaged."""
    try:
        return msgspec.json.decode(stream.readline(_MAX_LINE_BYTES), type=_SenderLine)
    except (ValueError, msgspec.DecodeError):
        return None
