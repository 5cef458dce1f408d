"""Finds definitions by name, and passages by their words and meaning. Every call blocks."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, get_args

from fieldterm.agent.repo.deadline import Deadline
from fieldterm.agent.search import folders, ranking
from fieldterm.agent.search.index import FolderIndex
from fieldterm.agent.search.items import Item
from fieldterm.agent.search.model import Corpus, Kind, Match
from fieldterm.agent.search.text import check_path_prefix
from fieldterm.chatlog.search.model_files import find_model
from fieldterm.errors import FieldtermError
from fieldterm.notebook.kits.kit import shipped_kits
from fieldterm.settings import load_settings

if TYPE_CHECKING:
    from fieldterm.agent.search.vectors import Vectors

ALL_CORPORA: tuple[Corpus, ...] = get_args(Corpus)
CODE_CORPORA: tuple[Corpus, ...] = ("boxes", "examples", "library")
SECONDS = 60
MAX_QUERY_CHARS = 2000
_EMBEDDING_SECONDS = 1.0
"""How long a search spends on missing vectors. `embed_pending` makes the rest."""
SHIPPED_ROOTS = {
    "library": folders.LIBRARY_ROOT,
    "manual": folders.MANUAL_ROOT,
    "examples": folders.EXAMPLES_ROOT,
}
_NO_MODEL = "Matched by words only. `fieldterm embed` gets the model that matches by meaning."
_UNFINISHED = "Stopped before every file was read. Search again to go on."


class Filters(NamedTuple):
    corpora: Sequence[Corpus] = ALL_CORPORA
    path_prefix: str = ""
    kind: Kind | None = None
    document: str = ""
    """The name of the document whose boxes and guides are searched, if not the finder's own."""
    box: str = ""


class Found(NamedTuple):
    corpus: Corpus
    item: Item
    folder: Path
    box: str = ""
    is_private: bool = False

    def as_match(self) -> Match:
        item = self.item
        return Match(
            path=item.path,
            line=item.line,
            text=item.body,
            file=str(self.folder / item.path),
            kind=item.kind,
            title=item.title,
            box=self.box,
            is_private=self.is_private,
        )


class Results(NamedTuple):
    found: list[Found]
    changed: list[str]
    """The files that had changed since they were indexed. They were read again first."""
    notice: str = ""


class Finder:
    """Holds the indexes for one document. Threads may share it."""

    def __init__(self, document: Path) -> None:
        self.document = document
        self._indexes: dict[Path, FolderIndex] = {}
        self._vectors: Vectors | None = None
        self._searched: set[Corpus] = set()
        self._lock = threading.Lock()

    def symbols(self, query: str, filters: Filters, limit: int, deadline: Deadline) -> Results:
        query = _checked(query)
        every, changed, notice = self.collect(filters, deadline)
        order = ranking.by_name([found.item for found in every], query)
        if len(order) > limit:
            notice = notice or f"These are the best {limit} of {len(order):,}."
        return Results([every[at] for at in order[:limit]], changed, notice)

    def search(self, query: str, filters: Filters, limit: int, deadline: Deadline) -> Results:
        """Fuse the ranks by words, by name, and by the two embeddings."""
        query = _checked(query)
        every, changed, notice = self.collect(filters, deadline)
        every = [found for found in every if _is_passage(found) or filters.kind]
        items = [found.item for found in every]
        rankings = [ranking.by_words(items, query), ranking.by_name_words(items, query)]
        try:
            vectors = self.vectors(filters.corpora)
        except FieldtermError as error:
            notice = notice or f"Matched by words only. {error}"
            vectors = None
        if vectors is None:
            notice = notice or _NO_MODEL
        elif items:
            likely = [items[at] for at in rankings[0][: ranking.DEPTH]]
            seconds = min(_EMBEDDING_SECONDS, deadline.seconds_left())
            vectors.embed([*likely, *items], Deadline(seconds))
            by_meaning, embedded = vectors.rankings(items, query)
            rankings += by_meaning
            if embedded < len(items):
                share = 100 * embedded // len(items)
                notice = notice or f"{share}% is indexed by meaning so far, and all by words."
        return Results([every[at] for at in ranking.fuse(rankings)[:limit]], changed, notice)

    def collect(self, filters: Filters, deadline: Deadline) -> Results:
        """Return every item that passes the filters, as the files are now."""
        check_path_prefix(filters.path_prefix)
        parts = []
        if {"boxes", "guides"} & set(filters.corpora):
            parts.append(self._document_items(filters, deadline))
        if not (filters.box or filters.document):
            shipped = [corpus for corpus in filters.corpora if corpus in SHIPPED_ROOTS]
            parts += [self._shipped_items(corpus, deadline) for corpus in shipped]
        every = [
            found
            for part in parts
            for found in part.found
            if found.corpus in filters.corpora
            and found.item.path.startswith(filters.path_prefix)
            and filters.kind in (None, found.item.kind)
        ]
        changed = [path for part in parts for path in part.changed]
        return Results(every, changed, _UNFINISHED if any(part.notice for part in parts) else "")

    def vectors(self, corpora: Sequence[Corpus]) -> "Vectors | None":
        """Return None if the embedding model is not on this machine. It is never downloaded."""
        with self._lock:
            if self._vectors is None:
                files = find_model(load_settings().embedding_model)
                if files is None:
                    return None
                from fieldterm.agent.search.vectors import Vectors
                from fieldterm.chatlog.search.encoder import Encoder

                self._vectors = Vectors(Encoder(files))
            self._searched.update(corpora)
        for corpus in corpora:
            if corpus in SHIPPED_ROOTS:
                self._vectors.load(corpus)
        return self._vectors

    def embed_pending(self, deadline: Deadline) -> bool:
        """Embed what is new in the corpora that have been searched. Return whether all is done."""
        if self._vectors is None:
            return True
        # The library is by far the largest, so it comes last.
        for corpus in sorted(self._searched.copy(), key=lambda corpus: corpus == "library"):
            every, _, unfinished = self.collect(Filters([corpus]), deadline)
            if unfinished:
                return False
            items = [found.item for found in every if _is_passage(found)]
            is_done = self._vectors.embed(items, deadline)
            if corpus in SHIPPED_ROOTS:
                self._vectors.save(corpus, items)
            if not is_done:
                return False
        return True

    def any_quotes_archive(self, paths: Sequence[str]) -> bool:
        """A box that has been deleted is no longer known by its path, so any mark then counts."""
        known = folders.DocumentPaths(self.document)
        has_deleted = any(path.startswith("boxes/") and path not in known.boxes for path in paths)
        if has_deleted and known.marks.boxes:
            return True
        return any(map(known.may_quote_archive, paths))

    def _index(self, root: folders.Root) -> FolderIndex:
        return self._indexes.setdefault(root.folder, FolderIndex(root))

    def _shipped_items(self, corpus: Corpus, deadline: Deadline) -> Results:
        root = SHIPPED_ROOTS[corpus]
        items, changed, is_complete = self._index(root).refresh(deadline)
        if corpus == "examples":
            items += [
                Item(f"{name}/kit.toml", 1, "example", kit.title, kit.description, kit.description)
                for name, kit in shipped_kits().items()
            ]
        every = [Found(corpus, item, root.folder) for item in items]
        return Results(every, changed, "" if is_complete else _UNFINISHED)

    def _document_items(self, filters: Filters, deadline: Deadline) -> Results:
        document = folders.find_document(self.document, filters.document)
        is_other = document != self.document
        paths = folders.DocumentPaths(document)
        wanted = [path for path, box in paths.boxes.items() if filters.box in (box.id, box.name)]
        if filters.box and not wanted:
            raise FieldtermError(f"There is no box '{filters.box[:80]}'.")
        root = folders.Root(document, lambda name: name in ("boxes", "guides") or ".md" in name)
        items, changed, is_complete = self._index(root).refresh(deadline)
        every = []
        for item in items:
            if filters.box and item.path not in wanted:
                continue
            box = paths.boxes.get(item.path)
            if box and item.kind == "module":
                item = replace(item, kind="box", title=box.name)
            corpus: Corpus = "guides" if item.kind == "section" else "boxes"
            box_id = box.id if box and not is_other else ""
            is_private = is_other or paths.may_quote_archive(item.path)
            every.append(Found(corpus, item, document, box_id, is_private))
        return Results(every, changed, "" if is_complete else _UNFINISHED)


def _is_passage(found: Found) -> bool:
    """A variable says too little by itself, and its words are in its file's item."""
    return found.item.kind != "variable"


def _checked(query: str) -> str:
    if not 1 <= len(query.strip()) <= MAX_QUERY_CHARS:
        raise FieldtermError(f"The query must have 1 to {MAX_QUERY_CHARS:,} characters.")
    return query.strip()
