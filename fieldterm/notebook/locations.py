"""Where a document and its engine are found."""

import os
import stat
from hashlib import blake2b
from pathlib import Path

from fieldterm.errors import FieldtermError
from fieldterm.folders import cache_folder, data_folder, make_private

DEMO_ARCHIVE_VARIABLE = "FIELDTERM_DEMO_ARCHIVE"
"""Names the archive that the demo's boxes read in place of the user's."""
IN_A_BOX = "FIELDTERM_IN_A_BOX"
"""Set for box code, and so for all that it starts."""
_LONGEST_SOCKET_PATH = 100


def document_folder(given: str | Path | None = None) -> Path:
    """`--doc`, else FIELDTERM_DOC, else the one document that everybody has."""
    chosen = given or os.environ.get("FIELDTERM_DOC") or data_folder() / "documents" / "main"
    folder = Path(chosen).expanduser().resolve()
    if folder.exists() and not folder.is_dir():
        raise FieldtermError(f"{folder} is a file; a document is a folder")
    return folder


def socket_path(document: Path) -> Path:
    """In a folder that only this user can enter. The engine's log and process id lie beside it.

    Not in XDG_RUNTIME_DIR, which is removed when the last session ends, as on a dropped connection.
    """
    name = f"{blake2b(os.fsencode(document), digest_size=8).hexdigest()}.sock"
    folder = cache_folder() / "engines"
    if len(os.fsencode(folder / name)) > _LONGEST_SOCKET_PATH:
        folder = Path(f"/tmp/fieldterm-{os.getuid()}")
    status = make_private(folder).lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid():
        raise FieldtermError(f"{folder} is not a folder of yours, so no engine can listen there")
    if status.st_mode & 0o077:
        folder.chmod(0o700)
    return folder / name


def waits_path(document: Path) -> Path:
    """Exists while a chat of the document waits for builds."""
    return socket_path(document).with_suffix(".waits")
