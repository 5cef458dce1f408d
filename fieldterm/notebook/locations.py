"""The location of a document, and of the files that its engine keeps outside it."""

import os
import stat
from hashlib import blake2b
from pathlib import Path

from fieldterm.errors import FieldtermError
from fieldterm.folders import cache_folder, data_folder, make_private

DEMO_ARCHIVE_VARIABLE = "FIELDTERM_DEMO_ARCHIVE"
"""The environment variable that points an engine at the demo's archive instead of the user's."""
IN_BOX_VARIABLE = "FIELDTERM_IN_A_BOX"
"""The environment variable that is set for box code, and so for every process that it starts."""
ASSETS_VARIABLE = "FIELDTERM_ASSETS"
"""The environment variable that gives box code the path of its document's `files/`."""
TASK_SANDBOX_VARIABLE = "FIELDTERM_TASK_SANDBOX"
"""The environment variable that gives a task's engine the sandbox profile for its kernel."""
_MAX_SOCKET_PATH_BYTES = 100


def document_folder(given: str | Path | None = None) -> Path:
    """Return the given folder (from `--doc`), else FIELDTERM_DOC, else the default document."""
    chosen = given or os.environ.get("FIELDTERM_DOC") or default_document()
    folder = Path(chosen).expanduser().resolve()
    if folder.exists() and not folder.is_dir():
        raise FieldtermError(f"{folder} is a file; a document is a folder")
    return folder


def default_document() -> Path:
    """Return the document that commands use when none is named."""
    return (data_folder() / "documents" / "main").resolve()


def existing_folder(path: Path) -> Path:
    """Return the real path of a folder in which boxes can run. Raise if it is not one."""
    folder = Path(os.path.realpath(os.path.expanduser(path))) if "\0" not in str(path) else path
    if not str(folder).isprintable():
        raise FieldtermError(f"{str(folder)!r} has a character that cannot be printed.")
    if not folder.is_dir():
        problem = "is a file, not a folder" if folder.exists() else "does not exist"
        raise FieldtermError(f"{folder} {problem}.")
    return folder


def socket_path(document: Path) -> Path:
    """Return the path of the engine's socket, in a folder that only this user can enter.

    It is not in XDG_RUNTIME_DIR, which is removed when the user's last session ends, as happens
    when an SSH connection drops.
    """
    name = f"{blake2b(os.fsencode(document), digest_size=8).hexdigest()}.sock"
    folder = cache_folder() / "engines"
    if len(os.fsencode(folder / name)) > _MAX_SOCKET_PATH_BYTES:
        folder = Path(f"/tmp/fieldterm-{os.getuid()}")
    status = make_private(folder).lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid():
        raise FieldtermError(f"{folder} is not a folder of yours, so no engine can listen there")
    if status.st_mode & 0o077:
        folder.chmod(0o700)
    return folder / name


def pid_path(document: Path) -> Path:
    """Return the file with the engine's process id, which the engine keeps locked while it runs."""
    return socket_path(document).with_suffix(".pid")


def stderr_path(document: Path) -> Path:
    """Return the file that receives the engine's standard error."""
    return socket_path(document).with_suffix(".log")


def build_sockets_folder(document: Path) -> Path:
    """Return the folder for builds' sockets. It exists only while the kernel is sandboxed."""
    return socket_path(document).with_suffix("")


def build_socket_path(document: Path) -> Path:
    """Return a new path at which a build can reach the engine."""
    folder = build_sockets_folder(document)
    if folder.is_dir():
        return folder / os.urandom(3).hex()
    return folder.with_name(f"{os.urandom(7).hex()}.build")


def waits_path(document: Path) -> Path:
    """Return the file that exists while one of the document's chats is waiting for builds."""
    return socket_path(document).with_suffix(".waits")


def schedule_folder(document: Path) -> Path:
    """Return the folder that exists while one of the document's chats has scheduled messages."""
    return document / "schedule"


def models_folder() -> Path:
    """Models that the engine built. A sandboxed kernel may read them."""
    return cache_folder() / "models"
