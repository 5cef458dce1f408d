"""What the archive needs of SQLite and of the file system that it is on."""

import re
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

OLDEST_SQLITE = (3, 27)
"""The text index's tokenizer needs `remove_diacritics 2`."""
_NETWORK_FILE_SYSTEMS = frozenset(
    {"nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "afs", "webdav", "ceph", "lustre", "gpfs",
     "beegfs", "fuse.sshfs", "fuse.glusterfs"}
)  # fmt: skip
# Linux prints `DEVICE on FOLDER type KIND (OPTIONS)`, and macOS `DEVICE on FOLDER (KIND, OPTIONS)`.
_MOUNT = re.compile(r" on (?P<folder>/.*?) (?:type |\()(?P<kind>[\w.]+)(?:, | \(|\))[^(]*$")


def sqlite_problem() -> str:
    """Why this Python's SQLite cannot hold the archive; empty if it can."""
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        lack = "is too old"
    elif not _has_fts5():
        lack = "was built without FTS5"
    else:
        return ""
    oldest = ".".join(map(str, OLDEST_SQLITE))
    return (
        f"This Python's SQLite {sqlite3.sqlite_version} {lack}. The archive needs SQLite {oldest}"
        " or newer with FTS5, as in the Pythons of python.org, Homebrew and uv."
    )


def file_system_problem(folder: Path) -> str:
    """Why the folder is no safe place for the archive; empty if nothing is known against it."""
    kind = _file_system_of(folder.resolve())
    if kind not in _NETWORK_FILE_SYSTEMS:
        return ""
    return (
        f"{folder} is on a network file system ({kind}). Using the archive from two machines at"
        " once can damage it. Set FIELDTERM_HOME to a folder on a local disk."
    )


def _has_fts5() -> bool:
    with closing(sqlite3.connect(":memory:")) as db:
        try:
            db.execute("CREATE VIRTUAL TABLE probe USING fts5(text)")
        except sqlite3.DatabaseError:
            return False
    return True


def _file_system_of(path: Path) -> str:
    try:
        listing = subprocess.run(
            ["mount"], capture_output=True, text=True, errors="replace", timeout=10, check=False
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    mounts = filter(None, map(_MOUNT.search, listing.stdout.splitlines()))
    kinds = {Path(mount["folder"]): mount["kind"] for mount in mounts}
    return next((kinds[folder] for folder in (path, *path.parents) if folder in kinds), "")
