"""A document's boxes and the edits to them. Each edit records who made it, and can be undone.

An edit is on disk before it returns: first its code, then the history, and last the manifest. A
crash in between leaves box files that differ from the manifest. `ExternalEdits` then records the
difference, just as it records the work of another editor.
"""

import os
import secrets
import time
from collections import defaultdict
from pathlib import Path

from msgspec.structs import replace

from fieldterm.blobs import digest_of, store_blob
from fieldterm.errors import AmbiguousNameError, FieldtermError, NotFoundError
from fieldterm.files import decode_text, read_text, write_atomically
from fieldterm.notebook.documents.graph import ancestors
from fieldterm.notebook.documents.storage import (
    VERSION,
    BoxRecord,
    DocumentFiles,
    HistoryLine,
    Manifest,
    file_name_for,
)
from fieldterm.notebook.locations import existing_folder
from fieldterm.notebook.model import MAX_CODE_CHARS

_MAX_NAME_CHARS = 80
_MAX_NAMES_IN_ERROR = 12

Changes = dict[str, BoxRecord | None]
"""The new record of each changed box, by its id. None deletes the box."""
Edit = tuple[str, Changes]
"""An edit's description, such as "rename A to B", and its changes."""


class RevisionConflictError(FieldtermError):
    """A box changed while someone was editing it. The message says where their text is kept."""


class Document:
    """The boxes in one folder. The editing methods accept a box's id or its name.

    A read-only document still follows external edits, but writes nothing.
    """

    def __init__(self, folder: Path, read_only: bool = False) -> None:
        self.folder = folder
        self.read_only = read_only
        self.files = DocumentFiles(folder)
        self.load()

    def load(self) -> None:
        manifest = self.files.read_manifest()
        self.python = manifest.python
        self.cwd = manifest.cwd
        self.boxes = {box.id: box for box in manifest.boxes}
        """Each edit replaces this dict, so a cache can tell by its identity that it is outdated."""
        self.history: list[HistoryLine] = []
        self._undo_stack: list[HistoryLine] = []
        self._redo_stack: list[HistoryLine] = []
        self._code_by_digest: dict[str, str] = {}
        for line in self.files.read_history():
            self._add_to_history(line)

    @property
    def working_folder(self) -> Path:
        """The folder in which the boxes run."""
        return self.files.working_folder(self.cwd)

    def find(self, name: str) -> BoxRecord:
        """Return the box with this id or name. Case matters only if there is an exact match."""
        if name in self.boxes:
            return self.boxes[name]
        matches = [box for box in self.boxes.values() if box.name == name]
        if not matches:
            matches = [box for box in self.boxes.values() if box.name.lower() == name.lower()]
        if len(matches) > 1:
            listed = ", ".join(f"{box.id} ({box.name})" for box in matches)
            raise AmbiguousNameError(f"'{name}' names {len(matches)} boxes; use an id: {listed}")
        if not matches:
            names = [box.name for box in self.boxes.values()]
            listed = ", ".join(names[:_MAX_NAMES_IN_ERROR]) or "none"
            raise NotFoundError(f"No box is named '{name}' (the document has {listed}).")
        return matches[0]

    def code(self, box: BoxRecord) -> str:
        if box.digest not in self._code_by_digest:
            blob = self.files.blob_path(box.digest)
            self._code_by_digest[box.digest] = read_text(blob) if blob.is_file() else ""
        return self._code_by_digest[box.digest]

    # Editing.

    def new_box(self, who: str, name: str, code: str, parents: list[str]) -> BoxRecord:
        name = self._validate_new_name(name)
        parent_ids = tuple(dict.fromkeys(self.find(parent).id for parent in parents))
        file = file_name_for(name, self.taken_file_names())
        box = BoxRecord(new_box_id(), name, file, parent_ids, digest=self.add_code(code))
        self.commit(who, f"create {name}", {box.id: box})
        return self.boxes[box.id]

    def set_code(self, who: str, name: str, code: str, revision: int | None) -> BoxRecord:
        """Replace a box's code. If a `revision` is given, the box must still be at it."""
        box = self.find(name)
        digest = self.add_code(code)
        if digest == box.digest:
            return box
        if revision is not None and revision != box.revision:
            saved = self.files.save_conflicting_code(box, code)
            raise RevisionConflictError(
                f"'{box.name}' was changed by {self._last_editor(box)} while you were editing it."
                f" The box has that text; yours is kept in {saved}"
            )
        self.commit(who, f"edit {box.name}", {box.id: replace(box, digest=digest)})
        return self.boxes[box.id]

    def rename(self, who: str, name: str, new_name: str) -> BoxRecord:
        box = self.find(name)
        if new_name.strip() == box.name:
            return box
        new_name = self._validate_new_name(new_name)
        file = file_name_for(new_name, self.taken_file_names(ignore=box.file))
        renamed = replace(box, name=new_name, file=file)
        self.commit(who, f"rename {box.name} to {new_name}", {box.id: renamed})
        return self.boxes[box.id]

    def connect(self, who: str, parent_name: str, child_name: str) -> BoxRecord:
        parent, child = self.find(parent_name), self.find(child_name)
        if child.id == parent.id or child.id in ancestors(self.boxes, parent.id):
            raise FieldtermError(f"That makes a cycle: '{child.name}' would be its own ancestor.")
        if parent.id not in child.parents:
            connected = replace(child, parents=(*child.parents, parent.id))
            self.commit(who, f"connect {parent.name} to {child.name}", {child.id: connected})
        return self.boxes[child.id]

    def disconnect(self, who: str, parent_name: str, child_name: str) -> BoxRecord:
        parent, child = self.find(parent_name), self.find(child_name)
        if parent.id not in child.parents:
            raise FieldtermError(f"'{parent.name}' is not a parent of '{child.name}'.")
        what = f"disconnect {parent.name} from {child.name}"
        self.commit(who, what, {child.id: _without_parent(child, parent.id)})
        return self.boxes[child.id]

    def delete(self, who: str, *names: str, already_on_disk: bool = False) -> None:
        """Delete boxes and disconnect their children. Each box is a separate edit."""
        children = defaultdict[str, list[str]](list)
        for box in self.boxes.values():
            for parent in box.parents:
                children[parent].append(box.id)
        remaining = dict(self.boxes)
        edits: list[Edit] = []
        for name in names:
            box = remaining.pop(self.find(name).id)
            disconnected = {
                child: _without_parent(remaining[child], box.id)
                for child in children[box.id]
                if child in remaining
            }
            remaining.update(disconnected)
            edits.append((f"delete {box.name}", {**disconnected, box.id: None}))
        self.commit_all(who, edits, already_on_disk=already_on_disk)

    def set_python(self, python: str) -> None:
        self.files.write_manifest(Manifest(VERSION, python, list(self.boxes.values()), self.cwd))
        self.python = python

    def set_cwd(self, cwd: str) -> None:
        """Choose the folder in which boxes run. A relative path starts at the present one."""
        if cwd:
            folder = existing_folder(self.working_folder / os.path.expanduser(cwd))
            if folder.is_relative_to(self.folder):  # The two can then be moved together.
                folder = folder.relative_to(self.folder)
            cwd = str(folder)
        self.files.write_manifest(Manifest(VERSION, self.python, list(self.boxes.values()), cwd))
        self.cwd = cwd

    def _validate_new_name(self, name: str) -> str:
        name = name.strip()
        if not 0 < len(name) <= _MAX_NAME_CHARS or not name.isprintable():
            raise FieldtermError(f"A box's name is 1 to {_MAX_NAME_CHARS} printable characters.")
        if name in self.boxes or any(box.name == name for box in self.boxes.values()):
            raise FieldtermError(f"There is already a box named '{name}'.")
        return name

    def taken_file_names(self, ignore: str = "") -> set[str]:
        """Return, in lower case, the names of the files in `boxes/` and in the manifest."""
        taken = {box.file for box in self.boxes.values()}
        if self.files.boxes.is_dir():
            taken.update(os.listdir(self.files.boxes))
        return {file.lower() for file in taken if file != ignore}

    def _last_editor(self, box: BoxRecord) -> str:
        for line in reversed(self.history):
            if box.id in line.after:
                return line.who
        return "someone"

    # Undo and redo. Both are new edits: the history is never rewritten.

    @property
    def next_undo(self) -> str:
        """The description of the edit that `undo` would reverse, or "" if there is none."""
        return _original_description(self._undo_stack[-1]) if self._undo_stack else ""

    @property
    def next_redo(self) -> str:
        """The description of the edit that `redo` would repeat, or "" if there is none."""
        return _original_description(self._redo_stack[-1]) if self._redo_stack else ""

    def undo(self, who: str) -> str:
        """Reverse the last edit, and return its description."""
        if not self._undo_stack:
            raise FieldtermError("There is nothing to undo.")
        return self._reverse(who, self._undo_stack[-1], "undo")

    def redo(self, who: str) -> str:
        """Repeat the edit that was last undone, and return its description."""
        if not self._redo_stack:
            raise FieldtermError("There is nothing to redo.")
        return self._reverse(who, self._redo_stack[-1], "redo")

    def restore(self, who: str, what: str, records: Changes, undoes: int = 0) -> None:
        """Return boxes to earlier records. A box whose old file name is in use gets a new one."""
        changes = dict(records)
        files_on_disk = self.files.box_files()
        taken = self.taken_file_names() | {box.file.lower() for box in records.values() if box}
        for box_id, box in records.items():
            if box is None:
                continue
            if not self._has_code(box):
                verb, _, edit = what.partition(" ")
                raise FieldtermError(f"Cannot {verb} '{edit}': its code is missing from blobs/.")
            current = self.boxes.get(box_id)
            owns_the_file = current is not None and current.file == box.file
            if box.file in files_on_disk and not owns_the_file:
                file = file_name_for(box.name, taken)
                taken.add(file)
                changes[box_id] = replace(box, file=file)
        self.commit(who, what, changes, undoes=undoes)

    def _reverse(self, who: str, line: HistoryLine, verb: str) -> str:
        what = _original_description(line)
        self.restore(who, f"{verb} {what}", line.before, undoes=line.number)
        return what

    def _has_code(self, box: BoxRecord) -> bool:
        return box.digest in self._code_by_digest or self.files.blob_path(box.digest).is_file()

    def _add_to_history(self, line: HistoryLine) -> None:
        self.history.append(line)
        if self._undo_stack and self._undo_stack[-1].number == line.undoes:
            self._undo_stack.pop()
            self._redo_stack.append(line)
        elif self._redo_stack and self._redo_stack[-1].number == line.undoes:
            self._redo_stack.pop()
            self._undo_stack.append(line)
        else:
            self._undo_stack.append(line)
            self._redo_stack.clear()

    # Committing.

    def add_code(self, code: str) -> str:
        """Hold code for the next commit, and return the digest by which a record refers to it."""
        if len(code) > MAX_CODE_CHARS:
            raise FieldtermError(f"A box holds at most {MAX_CODE_CHARS:,} characters.")
        # Normalise it as reading its file would, or the file would look like an external edit.
        code = decode_text(code.encode(), "the code")
        digest = digest_of(code.encode())
        self._code_by_digest[digest] = code
        return digest

    def commit(self, who: str, what: str, changes: Changes, *, undoes: int = 0) -> None:
        """Apply one edit, record it in the history, and save it."""
        self.commit_all(who, [(what, changes)], undoes=undoes)

    def commit_all(
        self, who: str, edits: list[Edit], *, undoes: int = 0, already_on_disk: bool = False
    ) -> None:
        """Apply several edits, each with its own history line, and write the manifest once.

        `already_on_disk` says that the box files have the changes already, and are left alone.
        """
        if not edits:
            return
        boxes = dict(self.boxes)
        lines = []
        first_number = self.history[-1].number + 1 if self.history else 1
        for number, (what, changes) in enumerate(edits, first_number):
            before = {box_id: boxes.get(box_id) for box_id in changes}
            for box_id, box in changes.items():
                if box is None:
                    boxes.pop(box_id, None)
                else:
                    boxes[box_id] = _with_next_revision(before[box_id], box)
            after = {box_id: boxes.get(box_id) for box_id in changes}
            lines.append(HistoryLine(number, time.time(), who, what, before, after, undoes))

        if not self.read_only:
            self._save(lines, boxes, already_on_disk)
        self.boxes = boxes
        for line in lines:
            self._add_to_history(line)
        in_use = {box.digest for box in boxes.values()}
        self._code_by_digest = {
            digest: code for digest, code in self._code_by_digest.items() if digest in in_use
        }

    def _save(
        self, lines: list[HistoryLine], boxes: dict[str, BoxRecord], already_on_disk: bool
    ) -> None:
        if not self.files.manifest.exists():
            self.set_python(self.python)  # Writing a manifest marks the folder as a document.
        for line in lines:
            for box_id, box in line.after.items():
                if box:
                    store_blob(self.folder, self.code(box).encode())
                if not already_on_disk:
                    self._update_box_file(line.before[box_id], box)
        for line in lines:
            self.files.append_history(line)
        self.files.write_manifest(Manifest(VERSION, self.python, list(boxes.values()), self.cwd))

    def _update_box_file(self, old: BoxRecord | None, new: BoxRecord | None) -> None:
        folder = self.files.boxes
        if new is None:
            if old:
                (folder / old.file).unlink(missing_ok=True)
            return
        path = folder / new.file
        if old and old.file != new.file and (folder / old.file).exists():
            os.replace(folder / old.file, path)
        if old is None or old.digest != new.digest or not path.exists():
            write_atomically(path, self.code(new))


def new_box_id() -> str:
    return f"b{secrets.token_hex(4)}"


def _with_next_revision(old: BoxRecord | None, new: BoxRecord) -> BoxRecord:
    """The revision rises even on an undo, so an open editor always notices changed code."""
    if old is None:
        return new
    if old.digest == new.digest:
        return replace(new, revision=old.revision)
    return replace(new, revision=old.revision + 1)


def _without_parent(box: BoxRecord, parent: str) -> BoxRecord:
    return replace(box, parents=tuple(other for other in box.parents if other != parent))


def _original_description(line: HistoryLine) -> str:
    return line.what.removeprefix("undo ").removeprefix("redo ")
