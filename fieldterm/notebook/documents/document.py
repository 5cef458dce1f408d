"""A document's boxes and the edits to them, each recorded with who made it and undoable.

An edit is on disk before it returns: its code, then the history, then the manifest. A crash
between those leaves box files that differ from the manifest, which `outside_edits` takes up just
as it does the work of another editor.
"""

import os
import secrets
import time
from collections import defaultdict
from pathlib import Path

from msgspec.structs import replace

from fieldterm.blobs import digest_of, store_blob
from fieldterm.errors import AmbiguousNameError, FieldtermError, NotFoundError
from fieldterm.files import read_text, write_atomically
from fieldterm.notebook.documents.graph import ancestors
from fieldterm.notebook.documents.storage import (
    BoxRecord,
    DocumentFiles,
    HistoryLine,
    Manifest,
    file_name_for,
)
from fieldterm.notebook.model import MAX_CODE_CHARS

_LONGEST_NAME = 80
Changes = dict[str, BoxRecord | None]
Edit = tuple[str, Changes]
"""What was done, in words, and what it changes."""


class RevisionConflictError(FieldtermError):
    """A box changed while someone was editing it. The message says where their text is kept."""


class Document:
    def __init__(self, folder: Path, read_only: bool = False) -> None:
        """Read-only, it still follows outside edits, but writes nothing."""
        self.folder, self.read_only = folder, read_only
        self.files = DocumentFiles(folder)
        self.load()

    def load(self) -> None:
        manifest = self.files.read_manifest()
        self.python = manifest.python
        self.boxes = {box.id: box for box in manifest.boxes}
        self.history: list[HistoryLine] = []
        self.undoable: list[HistoryLine] = []
        self.redoable: list[HistoryLine] = []
        self._texts: dict[str, str] = {}
        for line in self.files.read_history():
            self._note(line)

    def find(self, name: str) -> BoxRecord:
        if name in self.boxes:
            return self.boxes[name]
        found = [box for box in self.boxes.values() if box.name == name]
        found = found or [box for box in self.boxes.values() if box.name.lower() == name.lower()]
        if len(found) > 1:
            listed = ", ".join(f"{box.id} ({box.name})" for box in found)
            raise AmbiguousNameError(f"'{name}' names {len(found)} boxes; use an id: {listed}")
        if not found:
            names = ", ".join(box.name for box in list(self.boxes.values())[:12]) or "none"
            raise NotFoundError(f"No box is named '{name}' (the document has {names}).")
        return found[0]

    def code(self, box: BoxRecord) -> str:
        if box.digest not in self._texts:
            blob = self.files.blob_path(box.digest)
            self._texts[box.digest] = read_text(blob) if blob.is_file() else ""
        return self._texts[box.digest]

    def new_box(self, who: str, name: str, code: str, parents: list[str]) -> BoxRecord:
        name = self._checked_name(name)
        above = tuple(dict.fromkeys(self.find(parent).id for parent in parents))
        box = BoxRecord(self.new_id(), name, self._free_file(name), above, 1, self.add_code(code))
        self.commit(who, f"create {name}", {box.id: box})
        return self.boxes[box.id]

    def set_code(self, who: str, name: str, code: str, revision: int | None) -> BoxRecord:
        box, digest = self.find(name), self.add_code(code)
        if digest == box.digest:
            return box
        if revision is not None and revision != box.revision:
            other = next((h.who for h in reversed(self.history) if box.id in h.after), "someone")
            raise RevisionConflictError(
                f"'{box.name}' was changed by {other} while you were editing it. The box has"
                f" that text; yours is kept in {self.files.keep_conflicting(box, code)}"
            )
        self.commit(who, f"edit {box.name}", {box.id: replace(box, digest=digest)})
        return self.boxes[box.id]

    def rename(self, who: str, name: str, new_name: str) -> BoxRecord:
        box = self.find(name)
        if new_name.strip() != box.name:
            new_name = self._checked_name(new_name)
            renamed = replace(box, name=new_name, file=self._free_file(new_name, box.file))
            self.commit(who, f"rename {box.name} to {new_name}", {box.id: renamed})
        return self.boxes[box.id]

    def connect(self, who: str, parent_name: str, child_name: str) -> BoxRecord:
        parent, child = self.find(parent_name), self.find(child_name)
        if child.id == parent.id or child.id in ancestors(self.boxes, parent.id):
            raise FieldtermError(f"That makes a cycle: '{child.name}' would be its own ancestor.")
        if parent.id not in child.parents:
            joined = replace(child, parents=(*child.parents, parent.id))
            self.commit(who, f"connect {parent.name} to {child.name}", {child.id: joined})
        return self.boxes[child.id]

    def disconnect(self, who: str, parent_name: str, child_name: str) -> BoxRecord:
        parent, child = self.find(parent_name), self.find(child_name)
        if parent.id not in child.parents:
            raise FieldtermError(f"'{parent.name}' is not a parent of '{child.name}'.")
        what = f"disconnect {parent.name} from {child.name}"
        self.commit(who, what, {child.id: _without_parent(child, parent.id)})
        return self.boxes[child.id]

    def delete(self, who: str, *names: str, on_disk: bool = False) -> None:
        """Each deletion is an edit of its own."""
        remaining, children = dict(self.boxes), defaultdict[str, list[str]](list)
        for box in remaining.values():
            for parent in box.parents:
                children[parent].append(box.id)
        edits: list[Edit] = []
        for name in names:
            box = remaining.pop(self.find(name).id)
            orphans = {
                child: _without_parent(remaining[child], box.id)
                for child in children[box.id]
                if child in remaining
            }
            remaining.update(orphans)
            edits.append((f"delete {box.name}", {**orphans, box.id: None}))
        self.commit_each(who, edits, on_disk=on_disk)

    def undo(self, who: str) -> str:
        if not self.undoable:
            raise FieldtermError("There is nothing to undo.")
        return self._reverse(who, self.undoable[-1], "undo")

    def redo(self, who: str) -> str:
        if not self.redoable:
            raise FieldtermError("There is nothing to redo.")
        return self._reverse(who, self.redoable[-1], "redo")

    def put_back(self, who: str, what: str, earlier: Changes, undoes: int = 0) -> None:
        changes, present = dict(earlier), self.files.box_files()
        taken = self._taken_files() | {box.file.lower() for box in changes.values() if box}
        for box_id, box in changes.items():
            if box is None:
                continue
            if box.digest not in self._texts and not self.files.blob_path(box.digest).is_file():
                verb, _, edit = what.partition(" ")
                raise FieldtermError(f"Cannot {verb} '{edit}': its code is missing from blobs/.")
            now = self.boxes.get(box_id)
            if not (now and now.file == box.file) and box.file in present:
                file = file_name_for(box.name, taken)
                taken.add(file)
                changes[box_id] = replace(box, file=file)
        self.commit(who, what, changes, undoes=undoes)

    def set_python(self, python: str) -> None:
        self.files.write_manifest(Manifest(python=python, boxes=list(self.boxes.values())))
        self.python = python

    def new_id(self) -> str:
        return f"b{secrets.token_hex(4)}"

    def add_code(self, code: str) -> str:
        """The digest by which a commit can refer to this code."""
        if len(code) > MAX_CODE_CHARS:
            raise FieldtermError(f"A box holds at most {MAX_CODE_CHARS:,} characters.")
        code = code.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        self._texts[digest := digest_of(code.encode())] = code
        return digest

    def commit(
        self, who: str, what: str, changes: Changes, *, undoes: int = 0, on_disk: bool = False
    ) -> None:
        """With `on_disk`, the box files are already as the changes say."""
        self.commit_each(who, [(what, changes)], undoes=undoes, on_disk=on_disk)

    def commit_each(
        self, who: str, edits: list[Edit], *, undoes: int = 0, on_disk: bool = False
    ) -> None:
        """Each edit gets its own line of history, but the manifest is written only once."""
        if not edits:
            return
        boxes, lines = dict(self.boxes), []
        first_number = self.history[-1].number + 1 if self.history else 1
        for number, (what, changes) in enumerate(edits, first_number):
            before = {box_id: boxes.get(box_id) for box_id in changes}
            after = {i: box and self._revised(before[i], box) for i, box in changes.items()}
            lines.append(HistoryLine(number, time.time(), who, what, before, after, undoes))
            for box_id, box in after.items():
                if box:
                    boxes[box_id] = box
                else:
                    boxes.pop(box_id, None)
        if not self.read_only:
            self._write(lines, boxes, on_disk)
        self.boxes = boxes
        for line in lines:
            self._note(line)
        in_use = {box.digest for box in boxes.values()}
        self._texts = {digest: text for digest, text in self._texts.items() if digest in in_use}

    def _write(self, lines: list[HistoryLine], boxes: dict[str, BoxRecord], on_disk: bool) -> None:
        if not self.files.manifest.exists():
            self.set_python(self.python)  # Marks the folder as a document.
        for line in lines:
            for box_id, box in line.after.items():
                if box:
                    store_blob(self.folder, self.code(box).encode())
                if not on_disk:
                    self._write_box(line.before[box_id], box)
        for line in lines:
            self.files.append_history(line)
        self.files.write_manifest(Manifest(python=self.python, boxes=list(boxes.values())))

    def _revised(self, old: BoxRecord | None, new: BoxRecord) -> BoxRecord:
        """A revision is never used twice, so an undo cannot hide a change from an editor."""
        return replace(new, revision=old.revision + (old.digest != new.digest)) if old else new

    def _write_box(self, old: BoxRecord | None, new: BoxRecord | None) -> None:
        folder = self.files.boxes
        if old and new and old.file != new.file and (folder / old.file).exists():
            os.replace(folder / old.file, folder / new.file)
        if new and not (old and old.digest == new.digest and (folder / new.file).exists()):
            write_atomically(folder / new.file, self.code(new))
        elif old and not new:
            (folder / old.file).unlink(missing_ok=True)

    def _reverse(self, who: str, line: HistoryLine, verb: str) -> str:
        what = line.what.removeprefix("undo ").removeprefix("redo ")
        self.put_back(who, f"{verb} {what}", line.before, undoes=line.number)
        return what

    def _note(self, line: HistoryLine) -> None:
        self.history.append(line)
        for source, target in ((self.undoable, self.redoable), (self.redoable, self.undoable)):
            if source and source[-1].number == line.undoes:
                source.pop()
                target.append(line)
                return
        self.undoable.append(line)
        self.redoable.clear()

    def _checked_name(self, name: str) -> str:
        name = name.strip()
        if not 0 < len(name) <= _LONGEST_NAME or not name.isprintable():
            raise FieldtermError(f"A box's name is 1 to {_LONGEST_NAME} printable characters.")
        if name in self.boxes or any(box.name == name for box in self.boxes.values()):
            raise FieldtermError(f"There is already a box named '{name}'.")
        return name

    def _free_file(self, name: str, own: str = "") -> str:
        return file_name_for(name, self._taken_files(own))

    def _taken_files(self, own: str = "") -> set[str]:
        present = os.listdir(self.files.boxes) if self.files.boxes.is_dir() else []
        taken = {*present, *(box.file for box in self.boxes.values())} - {own}
        return {file.lower() for file in taken}


def _without_parent(box: BoxRecord, parent: str) -> BoxRecord:
    return replace(box, parents=tuple(other for other in box.parents if other != parent))
