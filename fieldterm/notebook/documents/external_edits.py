"""Records what other programs do to a document's files: edits, additions, renames and deletions."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from fieldterm.blobs import store_blob
from fieldterm.errors import FieldtermError, describe
from fieldterm.files import read_text
from fieldterm.notebook.documents.document import Document, Edit, new_box_id
from fieldterm.notebook.documents.storage import BoxRecord, FileStamp

_WHO = "another editor"
# Some editors remove a file for an instant while they save it.
_DELETED_AFTER_SECONDS = 1.0


class ExternalEdits:
    """Compares a document with its files, and commits each difference as an edit."""

    def __init__(self, document: Document, warn: Callable[[str], None]) -> None:
        self._document = document
        self._warn = warn
        self._manifest_stamp = self._read_manifest_stamp()
        self._file_stamps: dict[str, FileStamp] = {}
        # A file that was missing before the engine started counts as deleted at once.
        self._missing_since = dict.fromkeys(document.boxes, -_DELETED_AFTER_SECONDS)
        self.unreadable: dict[str, str] = {}
        """The error for each box file that cannot be read, by its file name."""

    def sync(self) -> bool:
        """Update the document, and return whether it changed. Raise if the manifest is invalid."""
        document = self._document
        if not document.files.manifest.exists() and not document.boxes:
            return False  # It is not a document yet, so any `boxes` folder is somebody else's.
        before = (document.boxes, document.python, document.cwd)
        self._reload_if_manifest_changed()

        stamps = document.files.box_files()
        self.unreadable = {file: error for file, error in self.unreadable.items() if file in stamps}
        changed = [file for file in sorted(stamps) if self._file_stamps.get(file) != stamps[file]]
        if changed:
            document.commit_all(_WHO, list(self._find_edits(changed)), already_on_disk=True)
        self._file_stamps = stamps

        self._delete_missing_boxes()
        return before != (document.boxes, document.python, document.cwd)

    def _reload_if_manifest_changed(self) -> None:
        """Load the document again if its manifest was replaced, as `git checkout` does."""
        stamp = self._read_manifest_stamp()
        if stamp is None or stamp == self._manifest_stamp:
            return
        document = self._document
        manifest = document.files.read_manifest()
        known = (list(document.boxes.values()), document.python, document.cwd)
        if (manifest.boxes, manifest.python, manifest.cwd) != known:
            document.load()
            self._file_stamps = {}
        self._manifest_stamp = stamp

    def _find_edits(self, changed_files: list[str]) -> Iterator[Edit]:
        """A new file is a rename if it has the same code as a box whose file is missing."""
        document = self._document
        boxes_by_file = {box.file: box for box in document.boxes.values()}
        missing_by_digest = defaultdict[str, deque[BoxRecord]](deque)
        for box in document.boxes.values():
            if not (document.files.boxes / box.file).exists():
                missing_by_digest[box.digest].append(box)

        for file in changed_files:
            digest = self._load_code(file)
            if digest is None:
                continue
            name = file.removesuffix(".py")
            if file in boxes_by_file:
                box = boxes_by_file[file]
                if box.digest != digest:
                    yield f"edit {box.name}", {box.id: replace(box, digest=digest)}
                elif not document.read_only:
                    # Undo needs the blob, and the document may have been copied without blobs/.
                    store_blob(document.folder, document.code(box).encode())
            elif missing_by_digest[digest]:
                box = missing_by_digest[digest].popleft()
                yield f"rename {box.name} to {name}", {box.id: replace(box, name=name, file=file)}
            else:
                box = BoxRecord(new_box_id(), name, file, digest=digest)
                yield f"create {name}", {box.id: box}

    def _load_code(self, file: str) -> str | None:
        """Give the document a file's code, and return its digest, or None if it cannot be read."""
        try:
            digest = self._document.add_code(read_text(self._document.files.boxes / file))
        except FileNotFoundError:
            return None
        except (FieldtermError, OSError) as error:
            self.unreadable[file] = describe(error)
            self._warn(self.unreadable[file])
            return None
        self.unreadable.pop(file, None)
        return digest

    def _delete_missing_boxes(self) -> None:
        now = time.monotonic()
        self._missing_since = {
            box.id: self._missing_since.get(box.id, now)
            for box in self._document.boxes.values()
            if box.file not in self._file_stamps
        }
        deleted = [
            box
            for box, since in self._missing_since.items()
            if now - since >= _DELETED_AFTER_SECONDS
        ]
        if deleted:
            self._document.delete(_WHO, *deleted, already_on_disk=True)

    def _read_manifest_stamp(self) -> tuple[int, int] | None:
        try:
            status = self._document.files.manifest.stat()
        except FileNotFoundError:
            return None
        return status.st_size, status.st_ctime_ns
