"""A rule's files on disk: reading them, finding their frozen parts, and editing the rest."""

import os
from pathlib import Path

from fieldterm.blobs import digest_of
from fieldterm.errors import FieldtermError
from fieldterm.files import decode_bytes, decode_text, with_lf_line_ends, write_atomically
from fieldterm.studies.declarations import DeclaredRule
from fieldterm.studies.fingerprints import hash_json, walk_files
from fieldterm.studies.rules.record import Edit

COPIED_CHECKS = "copy"
"""The key, among the parts of the checks, of a file that is frozen with `{"copy": FILE}`."""
_MAX_BYTES = 16 << 20
_MAX_FILES = 1000


class RuleSource:
    """The content of a rule's file or folder at one moment."""

    def __init__(self, declared: DeclaredRule, document: Path, working_folder: Path) -> None:
        self._declared = declared
        self.path = resolve_path(working_folder, declared.path)
        self.checks_path = (
            resolve_path(working_folder, declared.checks) if declared.checks else None
        )
        self._is_folder = self.path.is_dir()
        is_too_wide = any(each.is_relative_to(self.path) for each in (document, working_folder))
        if is_too_wide or self.path.is_relative_to(document / "boxes"):
            raise FieldtermError("A rule needs a file or folder of its own, apart from the boxes.")
        if self.checks_path == self.path:
            raise FieldtermError("The checks that are copied must be another file than the rule.")
        if (self._is_folder and declared.marker) or (declared.editable and self.path.is_file()):
            raise FieldtermError("'after' freezes part of a file, and 'except' part of a folder.")
        self.files = self._read_files()
        """The content of each file, by its name within the rule."""
        self.hash = _hash_files(self.files)

    def frozen_parts(self) -> dict[str, bytes]:
        """Return the content that may not be edited, by its key among the parts of the checks."""
        if self.checks_path:
            return {COPIED_CHECKS: _normalize(_read_small_file(self.checks_path))}
        if self._declared.marker:
            name = self.path.name
            return {f"file:{name}": self._text_from_marker(self._text(name)).encode()}
        editable = self.editable_files()
        return {
            f"file:{name}": _normalize(data)
            for name, data in self.files.items()
            if name not in editable
        }

    def editable_files(self) -> list[str]:
        if not self._declared.editable:
            return list(self.files)
        allowed = {os.path.normpath(name) for name in self._declared.editable}
        return [name for name in self.files if name in allowed]

    def text_files(self) -> dict[str, str]:
        """Return the text of each file that is not binary."""
        texts = {}
        for name, data in self.files.items():
            normalized = _normalize(data)
            if b"\0" not in normalized:
                texts[name] = normalized.decode(errors="replace")
        return texts

    def preview_edits(self, edits: list[Edit]) -> dict[str, bytes]:
        """Return the new content of each file that the edits change, without writing anything.

        Raises if an edit does not match exactly once, or touches a frozen part.
        """
        texts: dict[str, str] = {}
        for number, edit in enumerate(edits, 1):
            name = self._file_to_edit(edit, number)
            before = texts[name] if name in texts else self._text(name)
            old = edit.old.replace("\r\n", "\n")
            count = before.count(old)
            if count != 1:
                raise FieldtermError(f"Edit {number}: `old` occurs {count} times in {name}.")
            after = before.replace(old, with_lf_line_ends(edit.new))
            if self._declared.marker and not self._keeps_frozen_text(before, after):
                raise FieldtermError(
                    f"Edit {number} touches the marker `{self._declared.marker}` or what follows"
                    " it. That part judges the rule, and is frozen."
                )
            texts[name] = after
        return {
            name: _encode_like(self.files[name], text)
            for name, text in texts.items()
            if text != self._text(name)
        }

    def hash_with(self, changed_files: dict[str, bytes]) -> str:
        return _hash_files(self.files | changed_files)

    def copy_to(self, folder: Path, changed_files: dict[str, bytes]) -> Path:
        """Copy the rule into a folder, with some files changed, and return the copy's path."""
        copy = folder / self.path.name
        for name, data in (self.files | changed_files).items():
            file = copy / name if self._is_folder else copy
            write_atomically(file, data)
            owner_permissions = self._path_of(name).stat().st_mode & 0o700
            file.chmod(owner_permissions | 0o600)
        return copy

    def write(self, changed_files: dict[str, bytes]) -> None:
        """Write files of the live rule. If one cannot be written, the others are put back."""
        written = []
        try:
            for name, data in changed_files.items():
                self._write_file(name, data)
                written.append(name)
        except OSError:
            for name in written:
                self._write_file(name, self.files[name])
            raise

    def _text(self, name: str) -> str:
        return decode_text(self.files[name], name)

    def _path_of(self, name: str) -> Path:
        return self.path / name if self._is_folder else self.path

    def _write_file(self, name: str, data: bytes) -> None:
        path = self._path_of(name)
        mode = path.stat().st_mode
        write_atomically(path, data)
        path.chmod(mode)

    def _read_files(self) -> dict[str, bytes]:
        paths = walk_files(self.path) if self._is_folder else [(self.path.name, self.path)]
        files: dict[str, bytes] = {}
        total_bytes = 0
        for name, path in paths:
            if path == self.checks_path:
                continue
            files[name] = _read_small_file(path)
            total_bytes += len(files[name])
            if total_bytes > _MAX_BYTES or len(files) > _MAX_FILES:
                raise FieldtermError(
                    f"{self.path} is too large: a rule has at most 1,000 files and 16 MB."
                )
        return files

    def _file_to_edit(self, edit: Edit, number: int) -> str:
        editable = self.editable_files()
        default = editable[0] if len(editable) == 1 else ""
        name = os.path.normpath(edit.file or default)
        if name in editable and not self._path_of(name).is_symlink():
            return name
        hint = f"It may edit {', '.join(editable) or 'no file'}."
        if name in self.files or (self.checks_path and Path(name).name == self.checks_path.name):
            raise FieldtermError(f"Edit {number} touches {name}, which judges the rule. {hint}")
        raise FieldtermError(f"Edit {number} must name a `file` of the rule. {hint}")

    def _text_from_marker(self, text: str) -> str:
        marker = self._declared.marker
        lines = text.split("\n")
        matches = [index for index, line in enumerate(lines) if line.strip() == marker]
        if len(matches) != 1:
            raise FieldtermError(
                f"The line `{marker}` occurs {len(matches)} times in {self.path.name}, not once."
            )
        return "\n".join(lines[matches[0] :])

    def _keeps_frozen_text(self, before: str, after: str) -> bool:
        try:
            return self._text_from_marker(before) == self._text_from_marker(after)
        except FieldtermError:
            return False


def resolve_path(working_folder: Path, path: str) -> Path:
    """Resolve a path that a box gave, which may be relative to the working folder."""
    return Path(os.path.realpath(working_folder / os.path.expanduser(path)))


def _read_small_file(path: Path) -> bytes:
    if not path.is_file():
        raise FieldtermError(f"There is no file {path}.")
    if path.stat().st_size > _MAX_BYTES:
        raise FieldtermError(f"{path} is too large: a rule has at most 16 MB.")
    return path.read_bytes()


def _hash_files(files: dict[str, bytes]) -> str:
    return hash_json({name: digest_of(_normalize(data)) for name, data in files.items()})


def _normalize(data: bytes) -> bytes:
    """Convert text to UTF-8 with LF line ends, so that the way it was saved does not count.

    Binary data is returned unchanged.
    """
    try:
        text, encoding = decode_bytes(data, "strict")
    except UnicodeDecodeError:
        return data
    if encoding == "utf-8" and "\0" in text:
        return data
    return with_lf_line_ends(text).encode()


def _encode_like(original: bytes, text: str) -> bytes:
    """Encode text with the same encoding, byte order mark and line ends as the original."""
    original_text, encoding = decode_bytes(original, "strict")
    byte_order_mark = original.removesuffix(original_text.encode(encoding))
    if "\r\n" in original_text:
        text = text.replace("\n", "\r\n")
    return byte_order_mark + text.encode(encoding)
