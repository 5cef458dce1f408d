"""Finds literal text in one scope of the workspace, and says how complete the search was."""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import msgspec

from fieldterm.agent.provenance import read_marks
from fieldterm.agent.repo.deadline import Deadline
from fieldterm.agent.repo.excerpts import hide_private_keys
from fieldterm.agent.repo.ripgrep import Hit
from fieldterm.agent.repo.search import SafePosition, excerpt
from fieldterm.agent.search import folders
from fieldterm.agent.search.model import Limit, Match, Skipped, TextScope
from fieldterm.agent.search.scan import DEFAULT_LIMITS, Limits, Scan
from fieldterm.errors import FieldtermError
from fieldterm.files import with_lf_line_ends
from fieldterm.notebook.catalog import document_name
from fieldterm.notebook.documents.storage import DocumentFiles

MAX_QUERY_CHARS = 256
MAX_MATCHES = 500
SECONDS = 10


class TextQuery(NamedTuple):
    scope: TextScope
    text: str
    path_prefix: str = ""
    extensions: Sequence[str] = ()
    ignore_case: bool = False
    limit: int = 80


class TextResult(NamedTuple):
    matches: list[Match]
    stopped_by: Limit | None
    skipped: Skipped

    @property
    def is_complete(self) -> bool:
        """A file that is not text could not have matched, so it does not count."""
        skipped = self.skipped
        return not (self.stopped_by or skipped.too_big or skipped.unreadable or skipped.changed)

    @property
    def notice(self) -> str:
        parts = [f"stopped early ({self.stopped_by})"] if self.stopped_by else []
        for reason, count in msgspec.structs.asdict(self.skipped).items():
            if count:
                parts.append(f"{count:,} {reason.replace('_', ' ')}")
        return ", ".join(parts)


class _File(NamedTuple):
    path: str
    location: Path
    data: bytes
    box: str = ""
    is_private: bool = False


def search_text(
    document: Path,
    query: TextQuery,
    deadline: Deadline,
    safe_position: SafePosition = lambda text, position: position,
    limits: Limits = DEFAULT_LIMITS,
) -> TextResult:
    _check(query)
    scan = Scan(deadline, limits)
    matches: list[Match] = []
    room = limits.reply_chars
    with closing(_Search(document, query, scan).matches(safe_position)) as found:
        for match in found:
            room -= len(match.path) + len(match.text)
            if len(matches) == query.limit or room < 0:
                scan.stopped_by = "reply size" if room < 0 else "matches"
                break
            matches.append(match)
    stopped_by = scan.stopped_by or ("depth" if scan.is_too_deep else None)
    return TextResult(matches, stopped_by, scan.skipped)


def _check(query: TextQuery) -> None:
    text = query.text
    if not 1 <= len(text) <= MAX_QUERY_CHARS or re.search("[\r\n\0\ud800-\udfff]", text):
        raise FieldtermError(f"The query must be one line of 1 to {MAX_QUERY_CHARS} characters.")
    if not 1 <= query.limit <= MAX_MATCHES:
        raise FieldtermError(f"The limit must be from 1 to {MAX_MATCHES}.")
    check_path_prefix(query.path_prefix)


def check_path_prefix(prefix: str) -> None:
    if prefix.startswith("/") or ".." in prefix.split("/"):
        raise FieldtermError("path_prefix is the start of a path in the results, such as boxes/.")


class _Search:
    def __init__(self, document: Path, query: TextQuery, scan: Scan) -> None:
        self._document = document
        self._query = query
        self._scan = scan
        self._prefix = query.path_prefix.removeprefix("./")
        self._suffixes = tuple(f".{name.lstrip('*.').lower()}" for name in query.extensions)
        self._pattern = re.compile(re.escape(query.text), re.I if query.ignore_case else 0)
        self._needle = (query.text.lower() if query.ignore_case else query.text).encode()

    def matches(self, safe_position: SafePosition) -> Generator[Match, None, None]:
        for file in self._files():
            lines = hide_private_keys(with_lf_line_ends(file.data.decode()).split("\n"))
            for number, line in enumerate(lines, 1):
                if found := self._pattern.search(line):
                    if self._scan.must_stop():
                        return
                    yield Match(
                        path=file.path,
                        line=number,
                        column=found.start() + 1,
                        text=excerpt(Hit(file.path, number, line, found.start()), safe_position),
                        file=str(file.location),
                        box=file.box,
                        is_private=file.is_private,
                    )

    def _files(self) -> Iterator[_File]:
        """Yield the files of the scope that hold the text."""
        match self._query.scope:
            case "document":
                yield from self._files_of_document(self._document, "")
            case "documents":
                for document in folders.all_documents(self._document):
                    yield from self._files_of_document(document, f"{document_name(document)}/")
            case "history":
                yield from self._revisions()
            case "library":
                yield from self._files_in(folders.LIBRARY_ROOT)
            case "manual":
                yield from self._files_in(folders.MANUAL_ROOT)

    def _files_in(self, root: folders.Root) -> Iterator[_File]:
        for folder, name, path in self._scan.files(root, self._prefix):
            if self._has_wanted_suffix(name):
                data = self._scan.read(folder, name)
                if data and self._holds_text(data):
                    yield _File(root.label + path, root.folder / path, data)

    def _files_of_document(self, document: Path, label: str) -> Iterator[_File]:
        paths = folders.DocumentPaths(document) if document == self._document else None
        for file in self._files_in(folders.document_root(document, label)):
            if paths:
                path = file.path.removeprefix(label)
                yield file._replace(
                    box=paths.box_id(path), is_private=paths.may_quote_archive(path)
                )
            else:
                yield file._replace(is_private=True)

    def _revisions(self) -> Iterator[_File]:
        """Yield each text that a box has had, the latest first. Deleted boxes count."""
        files = DocumentFiles(self._document)
        files.read_manifest()  # This refuses a history or a folder of blobs that is a link.
        marked = read_marks(self._document).boxes
        seen = set()
        for edit in reversed(files.read_history()):
            for box in (*edit.after.values(), *edit.before.values()):
                if self._scan.must_stop():
                    return
                if not (box and box.digest) or (box.id, box.digest) in seen:
                    continue
                seen.add((box.id, box.digest))
                path = f"boxes/{box.file}@{box.revision}"
                if path.startswith(self._prefix) and self._has_wanted_suffix(box.file):
                    blob = files.blob_path(box.digest)
                    data = self._scan.read(None, str(blob))
                    if data and self._holds_text(data):
                        yield _File(path, blob, data, is_private=box.id in marked)

    def _has_wanted_suffix(self, name: str) -> bool:
        return not self._suffixes or name.lower().endswith(self._suffixes)

    def _holds_text(self, data: bytes) -> bool:
        """Most files are ruled out here, as bytes, which is much quicker than decoding them."""
        if not self._query.ignore_case:
            return self._needle in data
        if data.isascii() and self._query.text.isascii():
            return self._needle in data.lower()
        return self._pattern.search(data.decode()) is not None
