"""Our copy of one host's logs, and the record of what has been pulled so far."""

import os
import shutil
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import msgspec
from msgspec import Struct

from fieldterm.chatlog.host_paths import HOSTS_FOLDER, host_of
from fieldterm.errors import FieldtermError
from fieldterm.files import write_atomically
from fieldterm.versioned_json import read_versioned

VERSION = 1


class PulledFile(NamedTuple):
    """A file as it was when we last pulled it."""

    stamp: str
    """The file's size and times on the host, which change whenever the file does."""
    size: int
    digest: str


class _PullRecord(Struct):
    """The contents of `pulled.json`."""

    version: int = VERSION
    paths: list[str] = []
    """The paths that the user asked for. An empty one stands for the usual places."""
    files: dict[str, PulledFile] = {}
    forgotten: list[str] = []
    """Files whose paths start with one of these are never pulled again."""


class Mirror:
    """The folder in which one host's logs are copied, under their paths on that host."""

    def __init__(self, data_folder: Path, host: str) -> None:
        self.host = host
        self.folder = data_folder / HOSTS_FOLDER / host
        self.files = self.folder / "files"
        self.record = _PullRecord()
        self._path = self.folder / "pulled.json"

    @classmethod
    def list_all(cls, data_folder: Path) -> "list[Mirror]":
        """Return a mirror for each host that has been pulled from."""
        records = sorted(data_folder.glob(f"{HOSTS_FOLDER}/*/pulled.json"))
        return [cls(data_folder, path.parent.name) for path in records]

    def load(self) -> None:
        if not self._path.exists():
            return
        self.record = read_versioned(self._path, _PullRecord, VERSION, "Delete it to pull afresh.")

    def save(self) -> None:
        write_atomically(self._path, msgspec.json.encode(self.record))

    def local_path(self, remote: str) -> Path:
        """Return where a remote file's copy belongs. A path that leads elsewhere is refused."""
        parts = PurePosixPath(remote).parts
        if len(parts) < 2 or parts[0] != "/" or ".." in parts or "\0" in remote:
            raise FieldtermError(f"it sent a path that cannot be right: {remote[:200]!r}")
        return self.files.joinpath(*parts[1:])

    def intact_files(self) -> dict[str, PulledFile]:
        """Return the copies that can be appended to. An interrupted pull may leave one longer."""
        intact = {}
        for remote, pulled in self.record.files.items():
            copy = self.local_path(remote)
            if copy.is_file() and copy.stat().st_size >= pulled.size:
                intact[remote] = pulled
        return intact


def forget_pulled(data_folder: Path, paths: list[str]) -> None:
    """Delete our copies of these logs and of their side folders, and never pull them again."""
    for path in map(Path, filter(host_of, paths)):
        mirror = Mirror(data_folder, host_of(str(path)))
        files = os.path.realpath(mirror.files)
        if not path.is_relative_to(files):
            continue
        mirror.load()
        remote = PurePosixPath("/", path.relative_to(files))
        mirror.record.forgotten += [str(remote), f"{remote.with_suffix('')}/"]
        mirror.record.files.pop(str(remote), None)
        mirror.save()
        path.unlink(missing_ok=True)
        shutil.rmtree(path.with_suffix(""), ignore_errors=True)
