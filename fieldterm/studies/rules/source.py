"""A rule's files as they are now: which parts are frozen, and what edits would make of them."""

import codecs
import os
from pathlib import Path

from fieldterm.blobs import digest_of
from fieldterm.errors import FieldtermError
from fieldterm.files import decode_text, write_atomically
from fieldterm.studies.declarations import DeclaredRule
from fieldterm.studies.fingerprints import files_in, hash_of
from fieldterm.studies.rules.record import Edit

COPY = "copy"
"""The key of the checks that are frozen by copy."""
_MOST_BYTES, _MOST_FILES = 16 << 20, 1000
_MARKS = {
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


def plain(data: bytes) -> bytes:
    """Text however it was saved, so that line ends are no change. Anything else as it is."""
    try:
        return data if b"\0" in data and data[:2] not in _MARKS else decode_text(data, "").encode()
    except FieldtermError:
        return data


class Source:
    def __init__(self, declared: DeclaredRule, document: Path) -> None:
        self._declared = declared
        self.path = resolve_path(document, declared.path)
        self.checks = resolve_path(document, declared.checks) if declared.checks else None
        self.is_folder = self.path.is_dir()
        if document.is_relative_to(self.path) or self.path.is_relative_to(document / "boxes"):
            raise FieldtermError("A rule needs a file or folder of its own, apart from the boxes.")
        if self.checks == self.path:
            raise FieldtermError("The checks that are copied must be another file than the rule.")
        if (self.is_folder and declared.marker) or (declared.editable and self.path.is_file()):
            raise FieldtermError("'after' freezes part of a file, and 'except' part of a folder.")
        self.files = self._read()
        self.hash = _hash(self.files)

    def frozen(self) -> dict[str, bytes]:
        if self.checks:
            return {COPY: plain(_small_file(self.checks))}
        if self._declared.marker:
            return {f"file:{self.path.name}": self._tail(self.text(self.path.name)).encode()}
        editable = self.editable()
        return {f"file:{name}": plain(d) for name, d in self.files.items() if name not in editable}

    def editable(self) -> list[str]:
        named = [os.path.normpath(name) for name in self._declared.editable] or self.files
        return [name for name in self.files if name in named]

    def texts(self) -> dict[str, bytes]:
        return {
            name: text for name, data in self.files.items() if b"\0" not in (text := plain(data))
        }

    def text(self, name: str) -> str:
        return decode_text(self.files[name], name)

    def edited(self, edits: list[Edit]) -> dict[str, bytes]:
        """The files that they change. Raises if one touches what is frozen."""
        texts: dict[str, str] = {}
        for number, edit in enumerate(edits, 1):
            name = self._target(edit, number)
            text = texts[name] if name in texts else self.text(name)
            old, new = (part.replace("\r\n", "\n") for part in (edit.old, edit.new))
            if (count := text.count(old)) != 1:
                raise FieldtermError(f"Edit {number}: `old` occurs {count} times in {name}.")
            texts[name] = text.replace(old, new).replace("\r", "\n")
            if self._declared.marker and not self._keeps_tail(text, texts[name]):
                raise FieldtermError(
                    f"Edit {number} touches the marker `{self._declared.marker}` or what follows"
                    " it. That part judges the rule, and is frozen."
                )
        changed = {name: text for name, text in texts.items() if text != self.text(name)}
        return {name: _saved_like(self.files[name], text) for name, text in changed.items()}

    def hash_with(self, changed: dict[str, bytes]) -> str:
        return _hash(self.files | changed)

    def copy_to(self, folder: Path, changed: dict[str, bytes]) -> Path:
        """Returns the copy of the rule's file or folder."""
        copy = folder / self.path.name
        for name, data in (self.files | changed).items():
            write_atomically(file := copy / name if self.is_folder else copy, data)
            file.chmod(self._file(name).stat().st_mode & 0o700 | 0o600)
        return copy

    def write(self, changed: dict[str, bytes]) -> None:
        """All of them or, if one cannot be written, none."""
        written = []
        try:
            for name, data in changed.items():
                self._replace(name, data)
                written.append(name)
        except OSError:
            for name in written:
                self._replace(name, self.files[name])
            raise

    def _file(self, name: str) -> Path:
        return self.path / name if self.is_folder else self.path

    def _replace(self, name: str, data: bytes) -> None:
        mode = (file := self._file(name)).stat().st_mode
        write_atomically(file, data)
        file.chmod(mode)

    def _read(self) -> dict[str, bytes]:
        files, size = dict[str, bytes](), 0
        for name, path in files_in(self.path) if self.is_folder else [(self.path.name, self.path)]:
            if path != self.checks:
                files[name] = _small_file(path)
                size += len(files[name])
            if size > _MOST_BYTES or len(files) > _MOST_FILES:
                raise FieldtermError(f"{self.path} is too large: a rule has 1,000 files and 16 MB.")
        return files

    def _target(self, edit: Edit, number: int) -> str:
        editable = self.editable()
        name = os.path.normpath(edit.file or (editable[0] if len(editable) == 1 else ""))
        if name in editable and not self._file(name).is_symlink():
            return name
        may = f"It may edit {', '.join(editable) or 'no file'}."
        if name in self.files or (self.checks and Path(name).name == self.checks.name):
            raise FieldtermError(f"Edit {number} touches {name}, which judges the rule. {may}")
        raise FieldtermError(f"Edit {number} must name a `file` of the rule. {may}")

    def _tail(self, text: str) -> str:
        lines, marker = text.split("\n"), self._declared.marker
        if len(places := [n for n, line in enumerate(lines) if line.strip() == marker]) != 1:
            raise FieldtermError(
                f"The line `{marker}` occurs {len(places)} times in {self.path.name}, not once."
            )
        return "\n".join(lines[places[0] :])

    def _keeps_tail(self, before: str, after: str) -> bool:
        try:
            return self._tail(before) == self._tail(after)
        except FieldtermError:
            return False


def resolve_path(document: Path, path: str) -> Path:
    return Path(os.path.realpath(document / os.path.expanduser(path)))


def _small_file(path: Path) -> bytes:
    if not path.is_file():
        raise FieldtermError(f"There is no file {path}.")
    if path.stat().st_size > _MOST_BYTES:
        raise FieldtermError(f"{path} is too large: a rule has at most 16 MB.")
    return path.read_bytes()


def _hash(files: dict[str, bytes]) -> str:
    return hash_of({name: digest_of(plain(data)) for name, data in files.items()})


def _saved_like(original: bytes, text: str) -> bytes:
    mark = next(filter(original.startswith, _MARKS), b"")
    encoding = _MARKS.get(mark, "utf-8")
    has_crlf = "\r\n" in original.decode(encoding)
    return mark + (text.replace("\n", "\r\n") if has_crlf else text).encode(encoding)
