"""Taking up what other programs do to a document's files: edits, new files, renames, deletions."""

import time
from collections.abc import Callable

from msgspec.structs import replace

from fieldterm.chatlog.sources.own.blobs import store_blob
from fieldterm.engine.documents.document import Document
from fieldterm.engine.documents.document_files import BoxRecord
from fieldterm.errors import FieldtermError, describe
from fieldterm.files import read_text

WHO = "another editor"
# Some editors take a file away for an instant while they save it.
_GONE_AFTER_SECONDS = 1.0


class OutsideEdits:
    def __init__(self, document: Document, warn: Callable[[str], None]) -> None:
        self._document, self._warn = document, warn
        self._seen: dict[str, tuple[int, int, int]] = {}
        # What was missing before the engine started is not about to come back.
        self._missing_since = dict.fromkeys(document.boxes, -_GONE_AFTER_SECONDS)
        self._manifest = self._manifest_stamp()
        self.unreadable: dict[str, str] = {}
        """Why a box file cannot be read, by its name. Such a box is neither run nor written."""

    def take_up(self) -> bool:
        """Returns whether anything changed. Raises if the manifest cannot be read."""
        document = self._document
        if not document.files.manifest.exists() and not document.boxes:
            return False  # Not a document yet: a folder `boxes` here is somebody else's.
        was = document.boxes, document.python
        if (stamp := self._manifest_stamp()) and stamp != self._manifest:
            manifest = document.files.read_manifest()
            if (manifest.boxes, manifest.python) != (list(was[0].values()), was[1]):
                document.load()  # As after `git checkout`.
                self._seen = {}
            self._manifest = stamp
        files = document.files.box_files()
        self.unreadable = {file: why for file, why in self.unreadable.items() if file in files}
        for file, signature in sorted(files.items()):
            if self._seen.get(file) != signature:
                self._take_file(file)
        self._seen = files
        self._drop_missing()
        return was != (document.boxes, document.python)

    def _take_file(self, file: str) -> None:
        document = self._document
        try:
            digest = document.intern(read_text(document.files.boxes / file))
        except FileNotFoundError:
            return
        except (FieldtermError, OSError) as error:
            self.unreadable[file] = describe(error)
            self._warn(self.unreadable[file])
            return
        self.unreadable.pop(file, None)
        boxes, name = document.boxes.values(), file.removesuffix(".py")
        lost = (b for b in boxes if not (document.files.boxes / b.file).exists())
        if box := next((box for box in boxes if box.file == file), None):
            if box.digest == digest:
                if not document.read_only:  # For undo, in case blobs/ was not copied with the rest.
                    store_blob(document.folder, document.code(box).encode())
                return
            what, box = f"edit {box.name}", replace(box, digest=digest)
        elif box := next((box for box in lost if box.digest == digest), None):
            what, box = f"rename {box.name} to {name}", replace(box, name=name, file=file)
        else:
            what, box = f"create {name}", BoxRecord(document.new_id(), name, file, digest=digest)
        document.commit(WHO, what, {box.id: box}, on_disk=True)

    def _drop_missing(self) -> None:
        now = time.monotonic()
        missing = [box.id for box in self._document.boxes.values() if box.file not in self._seen]
        self._missing_since = {box: self._missing_since.get(box, now) for box in missing}
        for box, since in self._missing_since.items():
            if now - since >= _GONE_AFTER_SECONDS:
                self._document.delete(WHO, box, on_disk=True)

    def _manifest_stamp(self) -> tuple[int, int] | None:
        try:
            status = self._document.files.manifest.stat()
        except FileNotFoundError:
            return None
        return status.st_size, status.st_ctime_ns
