"""Taking up what other programs do to a document's files: edits, new files, renames, deletions."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from fieldterm.blobs import store_blob
from fieldterm.errors import FieldtermError, describe
from fieldterm.files import read_text
from fieldterm.notebook.documents.document import Document, Edit
from fieldterm.notebook.documents.storage import BoxRecord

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
        if changed := [file for file in sorted(files) if self._seen.get(file) != files[file]]:
            document.commit_each(WHO, list(self._edits_in(changed)), on_disk=True)
        self._seen = files
        self._drop_missing()
        return was != (document.boxes, document.python)

    def _edits_in(self, files: list[str]) -> Iterator[Edit]:
        document = self._document
        by_file = {box.file: box for box in document.boxes.values()}
        lost_by_digest = defaultdict[str, deque[BoxRecord]](deque)
        for box in document.boxes.values():
            if not (document.files.boxes / box.file).exists():
                lost_by_digest[box.digest].append(box)
        for file in files:
            digest, name = self._read(file), file.removesuffix(".py")
            if digest is None:
                continue
            if file in by_file:
                box = by_file[file]
                if box.digest != digest:
                    yield f"edit {box.name}", {box.id: replace(box, digest=digest)}
                elif not document.read_only:  # For undo, in case blobs/ was not copied too.
                    store_blob(document.folder, document.code(box).encode())
            elif lost_by_digest[digest]:
                box = lost_by_digest[digest].popleft()
                yield f"rename {box.name} to {name}", {box.id: replace(box, name=name, file=file)}
            else:
                box = BoxRecord(document.new_id(), name, file, digest=digest)
                yield f"create {name}", {box.id: box}

    def _read(self, file: str) -> str | None:
        """The digest of its code; None if it has gone or cannot be read."""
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

    def _drop_missing(self) -> None:
        now = time.monotonic()
        missing = [box.id for box in self._document.boxes.values() if box.file not in self._seen]
        self._missing_since = {box: self._missing_since.get(box, now) for box in missing}
        if gone := [
            box for box in missing if now - self._missing_since[box] >= _GONE_AFTER_SECONDS
        ]:
            self._document.delete(WHO, *gone, on_disk=True)

    def _manifest_stamp(self) -> tuple[int, int] | None:
        try:
            status = self._document.files.manifest.stat()
        except FileNotFoundError:
            return None
        return status.st_size, status.st_ctime_ns
