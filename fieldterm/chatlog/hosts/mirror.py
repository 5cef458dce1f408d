"""Our copy of one host's logs, and the record of how much of each we have."""

import os
import shutil
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import msgspec
from msgspec import Struct

from fieldterm.chatlog.hosts import FOLDER, host_of
from fieldterm.errors import FieldtermError
from fieldterm.files import write_atomically

VERSION = 1


class Held(NamedTuple):
    stamp: str
    """Changes whenever the host's file does."""
    size: int
    digest: str


class _Record(Struct):
    version: int = VERSION
    paths: list[str] = []
    """What was asked for. An empty one stands for the usual places."""
    files: dict[str, Held] = {}
    forgotten: list[str] = []
    """The beginnings of paths that are never pulled again."""


class Mirror:
    def __init__(self, data: Path, host: str) -> None:
        self.host, self.folder = host, data / FOLDER / host
        self.files = self.folder / "files"
        self._path = self.folder / "pulled.json"
        self.record = _Record()

    @classmethod
    def list_all(cls, data: Path) -> "list[Mirror]":
        return [
            cls(data, path.parent.name) for path in sorted(data.glob(f"{FOLDER}/*/pulled.json"))
        ]

    def load(self) -> None:
        if not self._path.exists():
            return
        try:
            record = msgspec.json.decode(self._path.read_bytes(), type=_Record)
        except (ValueError, msgspec.DecodeError) as error:
            raise FieldtermError(
                f"{self._path} is damaged ({error}); delete it to pull afresh"
            ) from None
        if record.version > VERSION:
            raise FieldtermError(f"{self._path} was written by a newer fieldterm")
        self.record = record

    def save(self) -> None:
        write_atomically(self._path, msgspec.json.encode(self.record))

    def local(self, remote: str) -> Path:
        """The host is not trusted to name a place here."""
        parts = PurePosixPath(remote).parts
        if len(parts) < 2 or parts[0] != "/" or ".." in parts or "\0" in remote:
            raise FieldtermError(f"it sent a path that cannot be right: {remote[:200]!r}")
        return self.files.joinpath(*parts[1:])

    def intact(self) -> dict[str, Held]:
        """The files that can be added to. A pull that was cut off may have left one longer."""
        held = self.record.files.items()
        return {
            r: h for r, h in held if (p := self.local(r)).is_file() and p.stat().st_size >= h.size
        }


def forget_pulled(data: Path, paths: list[str]) -> None:
    """Remove our copies of these logs, each with the folder of its name, and pull them no more."""
    for path in map(Path, filter(host_of, paths)):
        mirror = Mirror(data, host_of(str(path)))
        if not path.is_relative_to(files := os.path.realpath(mirror.files)):
            continue
        mirror.load()
        remote = PurePosixPath("/", path.relative_to(files))
        mirror.record.forgotten += [str(remote), f"{remote.with_suffix('')}/"]
        mirror.record.files.pop(str(remote), None)
        mirror.save()
        path.unlink(missing_ok=True)
        shutil.rmtree(path.with_suffix(""), ignore_errors=True)
