"""The documents that a person has: one for each folder that they work in, and those they opened.

A folder's document is kept in our data folder, so nothing of ours is left among their files.
"""

import os
import re
from hashlib import blake2b
from pathlib import Path

import msgspec
from filelock import FileLock
from msgspec import Struct

from fieldterm.errors import FieldtermError
from fieldterm.files import read_text, write_atomically
from fieldterm.folders import data_folder, make_private
from fieldterm.notebook.documents.storage import MANIFEST, DocumentFiles, Manifest
from fieldterm.notebook.locations import default_document, document_folder, existing_folder

VERSION = 1
_MAX_RECENT = 50
_MAX_NAME_CHARS = 40
_SIGNS_OF_USE = ("history.jsonl", "chats", "guides", "AGENTS.md")


class Choices(Struct):
    """What the app remembers about documents. Every string is an absolute path."""

    version: int = VERSION
    recent: list[str] = []
    """The documents that the app has shown, the latest first."""
    chosen: dict[str, str] = {}
    """The document that was last chosen in the app, by the folder that the app was started in."""
    declined_environments: list[str] = []
    """The virtual environments that were offered and refused."""


class _VersionOnly(Struct):
    version: int = VERSION


def document_path_for(folder: Path) -> Path:
    """Return where a folder's document is kept, whether or not it exists."""
    folder = existing_folder(folder)
    name = re.sub(r"[^\w-]+", "_", folder.name)[:_MAX_NAME_CHARS] or "root"
    digest = blake2b(os.fsencode(folder), digest_size=6).hexdigest()
    return document_folder(data_folder() / "documents" / "folders" / f"{name}-{digest}")


def document_for(folder: Path) -> Path:
    """Return the document whose boxes run in a folder. The first call makes it."""
    files = DocumentFiles(document_path_for(folder))
    if not files.manifest.exists():
        files.write_manifest(Manifest(cwd=str(existing_folder(folder))))
    return files.folder


def starting_document(read_only: bool) -> Path:
    """Return the document that the app opens when `--doc` names none. It may not exist yet.

    Work in the default document is never hidden behind a new, empty one.
    """
    folder = current_folder()
    if os.environ.get("FIELDTERM_DOC") or folder is None:
        return document_folder()
    chosen = read_choices().chosen.get(str(folder))
    if chosen and Path(chosen).is_dir():
        return Path(chosen)
    own = document_path_for(folder)
    if is_in_use(own):
        return own
    if read_only or is_in_use(default_document()):
        return default_document()
    return own


def current_folder() -> Path | None:
    """Return this process's folder, or None if it is gone or cannot be a working folder."""
    try:
        return existing_folder(Path.cwd())
    except (OSError, FieldtermError):
        return None


def is_in_use(document: Path) -> bool:
    """Return whether anything has been done in a document, beyond opening it."""
    if any((document / name).exists() for name in _SIGNS_OF_USE):
        return True
    try:
        manifest = DocumentFiles(document).read_manifest()
    except FieldtermError:
        return True  # Opening it says what is wrong.
    return bool(manifest.boxes or manifest.python)


def known_documents() -> list[Path]:
    """Return the documents that are in use, with the most recently shown first."""
    candidates = [Path(path) for path in read_choices().recent]
    candidates.append(default_document())
    manifests = (data_folder() / "documents" / "folders").glob(f"*/{MANIFEST}")
    candidates += sorted(manifest.parent.resolve() for manifest in manifests)
    if (folder := current_folder()) and (folder / MANIFEST).is_file():
        candidates.append(folder)
    return [document for document in dict.fromkeys(candidates) if is_in_use(document)]


def document_name(document: Path) -> str:
    """Return a document's name for people. A folder's document is named after that folder."""
    if document.parent == (data_folder() / "documents" / "folders").resolve():
        return document.name.rpartition("-")[0]
    return document.name


def read_choices() -> Choices:
    """These are only conveniences, so a file that cannot be read counts as empty."""
    try:
        text = read_text(_choices_path())
        version = msgspec.json.decode(text, type=_VersionOnly).version
        if version > VERSION:
            return Choices(version)
        return msgspec.json.decode(text, type=Choices)
    except (OSError, FieldtermError, msgspec.DecodeError):
        return Choices()


def remember(
    *, shown: Path | None = None, chosen: Path | None = None, declined: Path | None = None
) -> None:
    """Record a document that was shown, one chosen for this folder, or a refused environment."""
    path = _choices_path()
    with FileLock(make_private(path.parent) / "choices.lock", mode=0o600):
        choices = read_choices()
        if choices.version > VERSION:
            return
        if shown:
            choices.recent = list(dict.fromkeys([str(shown), *choices.recent]))[:_MAX_RECENT]
        if chosen and (folder := current_folder()):
            choices.chosen[str(folder)] = str(chosen)
        if declined:
            choices.declined_environments.append(str(declined))
        write_atomically(path, msgspec.json.encode(choices))


def _choices_path() -> Path:
    return data_folder() / "documents" / "choices.json"
