"""One pull from one host. It holds no lock on the archive, so a slow host holds up nothing else."""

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
from fieldterm.chatlog.hosts.mirror import Held, Mirror
from fieldterm.chatlog.sources.places import declared_places
from fieldterm.chatlog.store.database import lock
from fieldterm.errors import FieldtermError
from fieldterm.folders import make_private

_BOOT = "import json, sys; exec(json.loads(sys.stdin.buffer.readline()))"
_OPTIONS = (
    "-o ConnectTimeout=8 -o ServerAliveInterval=10 -o ServerAliveCountMax=3"
    # A pull takes nothing that the ssh config sets up for logins: no terminal, agent, display,
    # ports or commands. It may use a shared connection, but starts none for logins to inherit.
    " -T -a -x -o ClearAllForwardings=yes -o RemoteCommand=none -o PermitLocalCommand=no"
    " -o ControlMaster=no"
)
_LONGEST_LINE = 1 << 16


class _Line(Struct):
    path: str = ""
    offset: int = 0
    stamp: str = ""
    modified: float = 0.0
    packed: int = 0
    digest: str = ""
    problem: str = ""
    done: bool = False


class PullResult(Struct):
    host: str
    files: int = 0
    bytes: int = 0
    """Before compression."""
    skipped: list[tuple[str, str]] = []
    error: str = ""


def pull(
    mirror: Mirror, paths: list[str], ssh: list[str], on_bytes: Callable[[int], None] | None = None
) -> PullResult:
    """With `paths`, which are then remembered, ssh may ask for a password. Without, it may not."""
    pulled = PullResult(mirror.host)
    with lock(make_private(mirror.folder.parent) / f"{mirror.host}.lock"):
        try:
            mirror.load()
            _Pull(mirror, pulled, on_bytes).run(paths, ssh)
        except (FieldtermError, OSError) as error:
            pulled.error = getattr(error, "strerror", None) or str(error)
    return pulled


class _Pull:
    def __init__(
        self, mirror: Mirror, pulled: PullResult, on_bytes: Callable[[int], None] | None
    ) -> None:
        self._mirror, self._pulled, self._on_bytes = mirror, pulled, on_bytes
        self._known = mirror.intact()

    def run(self, paths: list[str], ssh: list[str]) -> None:
        mirror, record = self._mirror, self._mirror.record
        wanted = paths or record.paths
        asked = {
            "paths": list(filter(None, wanted)),
            "places": [
                place[:3] for place in declared_places() if place.can_be_pulled and "" in wanted
            ],
            "known": self._known,
            "forgotten": record.forgotten,
        }
        options = [*_OPTIONS.split(), *(() if paths else ("-o", "BatchMode=yes"))]
        command = [*ssh, *options, mirror.host, shlex.join(["python3", "-c", _BOOT])]
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as said:
            for line in (Path(sender.__file__).read_text(), asked):
                given.write(msgspec.json.encode(line) + b"\n")
            given.seek(0)
            process = subprocess.Popen(command, stdin=given, stdout=subprocess.PIPE, stderr=said)
            assert process.stdout
            # A login script may print before our program starts.
            was_reached = f"{sender.GREETING}\n".encode() in iter(process.stdout.readline, b"")
            try:
                if was_reached and self._receive(process.stdout):
                    return
                with suppress(subprocess.TimeoutExpired):
                    process.wait(5)
            finally:
                process.kill()
                process.communicate()
                if was_reached:
                    missing = {path for path, _ in self._pulled.skipped}
                    record.paths = sorted({*record.paths, *paths} - (missing & {*paths}))
                    mirror.save()
            said.seek(0)
            why = said.read().decode(errors="replace").strip().rpartition("\n")[2][:200]
        if process.returncode == 127:
            raise FieldtermError("it has no python3, which is needed to read its logs")
        what = "the connection was lost" if was_reached else "it cannot be reached"
        raise FieldtermError(f"{what}{f' ({why})' * bool(why)}")

    def _receive(self, stream: IO[bytes]) -> bool:
        """Whether everything came."""
        line = _next(stream)
        while line and not line.done:
            if line.problem:
                self._pulled.skipped.append((line.path, line.problem))
            elif (line := self._take(line, stream)) is None or not line.digest:
                continue  # It was cut off, or could not be read to its end.
            line = _next(stream)
        return line is not None

    def _take(self, about: _Line, stream: IO[bytes]) -> _Line | None:
        """Returns the line that ended the file. A new file appears only once it is whole."""
        mirror, target = self._mirror, self._mirror.local(about.path)
        if about.offset and about.offset != getattr(self._known.get(about.path), "size", 0):
            raise FieldtermError("it sent a piece that does not fit our copy")
        make_private(target.parent)
        written = target if about.offset else mirror.folder / "partial"
        with open(os.open(written, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.seek(about.offset)
            while (line := _next(stream)) and 0 < line.packed <= 2 * sender.PIECE:
                if len(packed := stream.read(line.packed)) < line.packed:
                    return None
                try:
                    self._pulled.bytes += file.write(
                        zlib.decompressobj().decompress(packed, sender.PIECE)
                    )
                except zlib.error:
                    raise FieldtermError("it sent a damaged piece") from None
                if self._on_bytes:
                    self._on_bytes(self._pulled.bytes)
            size = file.truncate() if line and line.digest else 0
        if line and line.digest:
            with suppress(OverflowError, ValueError):
                os.utime(written, (about.modified, about.modified))
            os.replace(written, target)
            mirror.record.files[about.path] = Held(about.stamp, size, line.digest)
            self._pulled.files += 1
        return line


def _next(stream: IO[bytes]) -> _Line | None:
    try:
        return msgspec.json.decode(stream.readline(_LONGEST_LINE), type=_Line)
    except (ValueError, msgspec.DecodeError):
        return None
