"""Checks that SQLite, and the file system that the archive is on, can hold the archive."""

import re
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

MIN_SQLITE_VERSION = (3, 27)
"""The text index's tokenizer needs `remove_diacritics 2`."""
_NETWORK_FILE_SYSTEMS = frozenset(
    {"nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "afs", "webdav", "ceph", "lustre", "gpfs",
     "beegfs", "fuse.sshfs", "fuse.glusterfs"}
)  # fmt: skip
# Linux prints `DEVICE on FOLDER type KIND (OPTIONS)`, and macOS `DEVICE on FOLDER (KIND, OPTIONS)`.
_MOUNT = re.compile(r" on (?P<folder>/.*?) (?:type |\()(?P<kind>[\w.]+)(?:, | \(|\))[^(]*$")


def sqlite_version() -> str:
    return sqlite3.sqlite_version


def sqlite_problem() -> str:
    """Why this Python's SQLite cannot hold the archive, or empty if it can."""
    if sqlite3.sqlite_version_info < MIN_SQLITE_VERSION:
        problem = "is too old"
    elif not _can_run("CREATE VIRTUAL TABLE probe USING fts5(text)"):
        problem = "was built without FTS5"
    elif not _can_run("SELECT value FROM json_each('[]')"):
        problem = "was built without the JSON functions"
    else:
        return ""
    minimum = ".".join(map(str, MIN_SQLITE_VERSION))
    return (
        f"This Python's SQLite {sqlite_version()} {problem}. The archive needs SQLite {minimum}"
        " or newer with FTS5 and JSON, as in the Pythons of python.org, Homebrew and uv."
    )


def file_system_problem(folder: Path) -> str:
    """Why the folder is not a safe place for the archive, or empty if no reason is known."""
    kind = _file_system_of(folder.resolve())
    if kind not in _NETWORK_FILE_SYSTEMS:
        return ""
    return (
        f"{folder} is on a network file system ({kind}). Using the archive from two machines at"
        " once can damage it. Set FIELDTERM_HOME to a folder on a local disk."
    )


def _can_run(statement: str) -> bool:
    with closing(sqlite3.connect(":memory:")) as db:
        try:
            db.execute(statement)
        except sqlite3.DatabaseError:
            return False
    return True


def _file_system_of(path: Path) -> str:
    """The kind of file system that holds the path, or empty if it cannot be told."""
    try:
        listing = subprocess.run(
            ["mount"], capture_output=True, text=True, errors="replace", timeout=10, check=False
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    kinds = {}
    for line in listing.stdout.splitlines():
        if mount := _MOUNT.search(line):
            kinds[Path(mount["folder"])] = mount["kind"]
    for folder in (path, *path.parents):
        if folder in kinds:
            return kinds[folder]
    return ""
