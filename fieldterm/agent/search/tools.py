"""The agent's tools for searching the workspace. The model reads their docstrings."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta

from fieldterm.agent.repo.deadline import Deadline
from fieldterm.agent.search import examples, text
from fieldterm.agent.search.finder import (
    ALL_CORPORA,
    CODE_CORPORA,
    SECONDS,
    SHIPPED_ROOTS,
    Filters,
    Finder,
    Found,
    Results,
)
from fieldterm.agent.search.model import Corpus, Kind, Match, TextScope
from fieldterm.agent.search.related import RelatedContext
from fieldterm.agent.search.scan import Scan
from fieldterm.agent.tools.definition import JsonObject, Tool, ToolContext, ToolResult, tool
from fieldterm.agent.truncation import safe_cut
from fieldterm.errors import FieldtermError

Result = TypeVar("Result")

_MEANING_HITS = 10
_MAX_SHOWN_CHARS = 1200
_HITS_WITH_BODIES = 5
_MAX_CHANGED_LISTED = 20
_READ_LINES = 200


async def until_deadline(work: Callable[[Deadline], Result], seconds: float) -> Result:
    """Run `work` in a thread, which is told to stop if this is cancelled."""
    deadline = Deadline(seconds)
    try:
        return await asyncio.to_thread(work, deadline)
    finally:
        deadline.cancel()


class SearchTools:
    """`on_search` is called after a search by meaning, which may have left texts to embed."""

    def __init__(self, finder: Finder, on_search: Callable[[], None]) -> None:
        self._finder = finder
        self._on_search = on_search

    def tools(self) -> list[Tool]:
        make = partial(tool, exposure="on_demand", family="reading")
        return [
            make(self.search_text, "search", "READ_DOCUMENT", "FILESYSTEM_READ"),
            make(self.search_symbols, "search", "READ_DOCUMENT", "FILESYSTEM_READ"),
            make(self.search_meaning, "search", "READ_DOCUMENT", "FILESYSTEM_READ"),
            make(self.search_examples, "search", "FILESYSTEM_READ"),
            make(self.read_reference, "search", "FILESYSTEM_READ"),
        ]

    async def search_text(
        self,
        context: ToolContext,
        scope: TextScope,
        query: Annotated[str, Meta(min_length=1, max_length=text.MAX_QUERY_CHARS)],
        path_prefix: str = "",
        extensions: Sequence[str] = (),
        ignore_case: bool = False,
        limit: Annotated[int, Meta(ge=1, le=text.MAX_MATCHES)] = 80,
    ) -> ToolResult:
        """Find literal text in saved files. Scopes: this document's boxes, guides and files; the
        history of its boxes; all documents; fieldterm's source (library); fieldterm's manual."""
        wanted = text.TextQuery(scope, query, path_prefix, extensions, ignore_case, limit)

        def search(deadline: Deadline) -> JsonObject:
            redactor = context.redactor()
            safe_position = partial(safe_cut, redactor)
            result = text.search_text(self._finder.document, wanted, deadline, safe_position)
            _track_provenance(context, result.matches)
            matches = [
                {"path": m.path, "line": m.line, "column": m.column, "text": redactor.text(m.text)}
                for m in result.matches
            ]
            data: JsonObject = {"matches": matches, "complete": result.is_complete}
            if result.stopped_by:
                data["stopped_by"] = result.stopped_by
            return data | {"skipped": msgspec.structs.asdict(result.skipped)}

        return ToolResult(await until_deadline(search, text.SECONDS))

    async def search_symbols(
        self, context: ToolContext, query: str, limit: Annotated[int, Meta(ge=1, le=100)] = 25
    ) -> ToolResult:
        """Find Python definitions by name, in the boxes, the examples and fieldterm's source."""

        def search(deadline: Deadline) -> JsonObject:
            results = self._finder.symbols(query, Filters(CODE_CORPORA), limit, deadline)
            _track_provenance(context, results.found)
            show = partial(_shown, context.redactor().text)
            related = RelatedContext(self._finder.document, with_manual=True)
            symbols = []
            for rank, found in enumerate(results.found):
                item = found.item
                symbol = _place(found) | {"name": item.name, "signature": show(item.title)}
                symbol["docstring"] = show(item.summary)
                if rank < _HITS_WITH_BODIES:
                    symbol |= {"body": show(item.body), "related": related.of(item.path)}
                symbols.append(symbol)
            data: JsonObject = {"symbols": symbols, **_notice(results)}
            if results.changed:
                # A file's name may quote the archive, even if nothing in it matched.
                context.from_archive |= self._finder.any_quotes_archive(results.changed)
                data["changed_and_reindexed"] = results.changed[:_MAX_CHANGED_LISTED]
            return data

        return ToolResult(await until_deadline(search, SECONDS))

    async def search_meaning(
        self,
        context: ToolContext,
        query: str,
        corpus: Corpus | None = None,
        path_prefix: str = "",
        kind: Kind | None = None,
        document: str = "",
        box: str = "",
    ) -> ToolResult:
        """Find code and passages by what they are about, in boxes, guides, fieldterm's source
        (library), its manual and its examples. Ask in plain words."""
        filters = Filters([corpus] if corpus else ALL_CORPORA, path_prefix, kind, document, box)

        def search(deadline: Deadline) -> JsonObject:
            results = self._finder.search(query, filters, _MEANING_HITS, deadline)
            _track_provenance(context, results.found)
            show = partial(_shown, context.redactor().text)
            hits = [
                _place(found) | {"title": show(found.item.title), "text": show(found.item.body)}
                for found in results.found
            ]
            return {"hits": hits, **_notice(results)}

        data = await until_deadline(search, SECONDS)
        self._on_search()
        return ToolResult(data)

    async def search_examples(self, context: ToolContext, query: str, limit: int = 6) -> ToolResult:
        """Find shipped kits that show how to do something. read_reference reads their files."""
        search = partial(examples.search_examples, self._finder, query, limit)
        data = await until_deadline(search, SECONDS)
        self._on_search()
        return ToolResult(data)

    async def read_reference(
        self,
        context: ToolContext,
        corpus: Literal["manual", "library", "examples"],
        path: str,
        start: Annotated[int, Meta(ge=1)] = 1,
    ) -> ToolResult:
        """Read 200 lines of a file that a search found in the manual, library or examples."""

        def read(deadline: Deadline) -> list[str]:
            scan = Scan(deadline)
            for folder, name, found in scan.files(SHIPPED_ROOTS[corpus], path):
                if found == path and (data := scan.read(folder, name)) is not None:
                    return data.decode().removesuffix("\n").split("\n")
            raise FieldtermError(f"There is no text file '{path[:200]}' in the {corpus}.")

        lines = await until_deadline(read, text.SECONDS)
        if start > len(lines):
            raise FieldtermError(f"{path} has only {len(lines)} lines.")
        page = lines[start - 1 : start - 1 + _READ_LINES]
        end = start + len(page) - 1
        return ToolResult({"text": "\n".join(page), "end": end, "total_lines": len(lines)})


def _track_provenance(context: ToolContext, shown: Iterable[Match | Found]) -> None:
    context.from_archive |= any(each.is_private for each in shown)


def _place(found: Found) -> JsonObject:
    item = found.item
    return {"corpus": found.corpus, "path": item.path, "line": item.line, "kind": item.kind}


def _shown(redact: Callable[[str], str], whole: str) -> str:
    """Redact first, since half of a secret cannot be recognised."""
    redacted = redact(whole)
    return redacted[:_MAX_SHOWN_CHARS] + ("…" if len(redacted) > _MAX_SHOWN_CHARS else "")


def _notice(results: Results) -> JsonObject:
    return {"notice": results.notice} if results.notice else {}
