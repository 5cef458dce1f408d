"""Writes some of a document's boxes as a new kit, and warns of what should not travel with it."""

import os
import re
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

import msgspec
import tomlkit

from fieldterm.chatlog.redaction import Redactor
from fieldterm.errors import FieldtermError, NotFoundError
from fieldterm.files import write_atomically
from fieldterm.notebook.documents.graph import parents_first
from fieldterm.notebook.documents.storage import BoxRecord
from fieldterm.notebook.kits.kit import (
    MANIFEST,
    VERSION,
    BoxEntry,
    KitManifest,
    path_inside,
    paths_below,
    read_kit,
)
from fieldterm.notebook.kits.model import ExportedKit
from fieldterm.notebook.kits.snapshot import Snapshot

_ASSET_CALL = re.compile(r"""\basset\(\s*(?:["']([^"'\n]*)["']\s*\))?""")
_HOME_PATH = re.compile(r"""["'](?:/home/|/Users/|/root/|~/)""")


def export_kit(
    document: Snapshot,
    box_ids: list[str],
    guides: list[str],
    folder: Path,
    from_archive: Collection[str],
    redactor: Redactor,
) -> ExportedKit:
    """`from_archive` has the ids of the boxes, and the paths of the guides, that may quote it."""
    _check_destination(folder, document.folder)
    boxes = [
        document.boxes[box] for box in parents_first(document.boxes, box_ids) if box in box_ids
    ]
    if not boxes:
        raise FieldtermError("There are no boxes to export.")
    contents = {f"boxes/{box.file}": document.code[box.id].encode() for box in boxes}
    guide_paths = [_guide_path(document.folder, name) for name in guides]
    assets, warnings = _find_assets(document, boxes)
    files = list(dict.fromkeys([*guide_paths, *assets]))
    contents |= {path: (document.folder / path).read_bytes() for path in files}

    quoting = [f"'{box.name}'" for box in boxes if box.id in from_archive]
    quoting += [path for path in guide_paths if path in from_archive]
    warnings += [f"{name} was written by a model that had read your chats." for name in quoting]
    warnings += _box_warnings(document, boxes)
    warnings += _text_warnings(contents, redactor)

    contents[MANIFEST] = _manifest(document, boxes, from_archive=bool(quoting)).encode()
    _write_folder(folder, contents)
    return ExportedKit(str(folder), [box.name for box in boxes], files, warnings)


def _check_destination(folder: Path, document: Path) -> None:
    if folder.is_relative_to(document.resolve()):
        raise FieldtermError(f"{folder} is inside the document. A kit needs a folder outside it.")
    if os.path.lexists(folder):
        raise FieldtermError(f"{folder} exists. A kit is written into a new folder.")
    if not folder.parent.is_dir():
        raise FieldtermError(f"There is no folder {folder.parent} to put the kit in.")


def _guide_path(document: Path, name: str) -> str:
    stem = name.removeprefix("guides/").removesuffix(".md")
    path = f"guides/{stem}.md"
    if "/" in stem or not path_inside(document, path).is_file():
        raise NotFoundError(f"The document has no {path}. Only those in guides/ can be exported.")
    return path


def _find_assets(document: Snapshot, boxes: list[BoxRecord]) -> tuple[list[str], list[str]]:
    """Return the files that the boxes name with `asset("…")`, and warnings about the others."""
    paths, warnings = [], []
    for box in boxes:
        for name in dict.fromkeys(_ASSET_CALL.findall(document.code[box.id])):
            found = list(paths_below(document.folder, f"files/{name.strip('/')}")) if name else []
            paths += [path for path in found if (document.folder / path).is_file()]
            if not name:
                warnings.append(f"'{box.name}' works out an asset's name, so copy that yourself.")
            elif not found:
                warnings.append(f"'{box.name}' uses files/{name}, which the document lacks.")
    return paths, warnings


def _box_warnings(document: Snapshot, boxes: list[BoxRecord]) -> Iterator[str]:
    ids = {box.id for box in boxes}
    for box in boxes:
        for parent in box.parents:
            if parent not in ids:
                name = document.boxes[parent].name
                yield f"'{box.name}' may need its parent '{name}', which is left out."
    for kit in document.kits:
        names = [f"'{document.boxes[old.id].name}'" for old in kit.boxes.values() if old.id in ids]
        if names:
            yield f"{', '.join(names)} came from the kit {kit.name}."


def _text_warnings(contents: dict[str, bytes], redactor: Redactor) -> Iterator[str]:
    for path, data in contents.items():
        if b"\0" in data:
            continue
        text = data.decode(errors="replace")
        if redactor.text(text) != text:
            yield f"{path} seems to hold a secret. Remove it before you share the kit."
        if _HOME_PATH.search(text):
            yield f"{path} names a path in a home folder, which others will not have."


def _manifest(document: Snapshot, boxes: list[BoxRecord], *, from_archive: bool) -> str:
    names = {box.id: box.name for box in boxes}
    entries = [
        BoxEntry(box.name, box.file, [names[parent] for parent in box.parents if parent in names])
        for box in boxes
    ]
    manifest = KitManifest(version=VERSION, from_archive=from_archive, boxes=entries)
    return tomlkit.dumps(msgspec.to_builtins(manifest))


def _write_folder(folder: Path, contents: dict[str, bytes]) -> None:
    """Leave either a kit that can be installed, or nothing."""
    folder.mkdir(0o700)
    try:
        for path, data in contents.items():
            write_atomically(folder / path, data)
        read_kit(str(folder))
    except BaseException:
        shutil.rmtree(folder)
        raise
