"""Tools for the document's guides: the Markdown files at its top and in `guides/`.

The model reads the tools' docstrings.
"""

import asyncio
import re
from collections.abc import Iterable
from pathlib import Path

from fieldterm.agent.provenance import mark_guide, read_marks
from fieldterm.agent.tools.definition import JsonObject, Tool, ToolContext, ToolResult, tool
from fieldterm.chatlog.redaction import Redactor
from fieldterm.errors import FieldtermError
from fieldterm.files import read_text, write_atomically

AGENTS_FILE = "AGENTS.md"
_GUIDE_NAME = re.compile(r"\w[\w -]{0,79}")
_MAX_MATCHES = 40
_MAX_MATCH_CHARS = 200


def guide_files(document: Path) -> dict[str, Path]:
    """Return the guides by their paths in the document.

    A link that leads outside is left out, or it could send any Markdown file to a model.
    """
    guides = {}
    for path in sorted([*document.glob("*.md"), *document.glob("guides/*.md")]):
        is_inside = path.is_file() and path.resolve().is_relative_to(document.resolve())
        if is_inside and path.name.isprintable():
            guides[str(path.relative_to(document))] = path
    return guides


async def list_guides(context: ToolContext, query: str = "") -> ToolResult:
    """List the document's Markdown guides. With a query, also the lines that hold it."""
    guides = guide_files(context.folder)
    _track_provenance(context, guides)
    data: JsonObject = {"guides": list(guides)}
    if query:
        data["matches"] = await asyncio.to_thread(_search, guides, query, context.redactor())
    return ToolResult(data)


async def read_guide(context: ToolContext, name: str) -> ToolResult:
    """Read one of the document's Markdown guides."""
    guides = guide_files(context.folder)
    for candidate in (name, f"{name}.md", f"guides/{name}", f"guides/{name}.md"):
        if candidate in guides:
            _track_provenance(context, [candidate])
            return ToolResult({"text": read_text(guides[candidate])})
    _track_provenance(context, guides)
    raise FieldtermError(f"There is no guide '{name}'. There are: {', '.join(guides) or 'none'}.")


async def write_guide(context: ToolContext, name: str, text: str, old: str = "") -> ToolResult:
    """Add text to the end of the guide `guides/<name>.md`, making it if need be. With `old`,
    which must occur in it once, put the text in its place.
    """
    stem = name.removeprefix("guides/").removesuffix(".md")
    if not _GUIDE_NAME.fullmatch(stem):
        raise FieldtermError("A guide's name is letters, digits, spaces, - and _.")
    guide = f"guides/{stem}.md"
    path = context.folder / guide
    if path.is_symlink() or path.parent.is_symlink():
        raise FieldtermError(f"{guide} is behind a link, so it is not written.")

    content = read_text(path) if path.exists() else ""
    if old:
        count = content.count(old)
        if count != 1:
            raise FieldtermError(f"`old` occurs {count} times in the guide, not once.")
        content = content.replace(old, text)
    else:
        if content and not content.endswith("\n"):
            content += "\n"
        content += text

    if context.from_archive:
        mark_guide(context.folder, guide)
    write_atomically(path, content)
    return ToolResult({"guide": guide}, changed=[guide])


def _search(guides: dict[str, Path], query: str, redactor: Redactor) -> list[str]:
    matches: list[str] = []
    for name, path in guides.items():
        for number, line in enumerate(path.read_text(errors="replace").splitlines(), 1):
            if query.lower() in line.lower() and len(matches) < _MAX_MATCHES:
                matches.append(f"{name}:{number}: {redactor.text(line)[:_MAX_MATCH_CHARS]}")
    return matches


def _track_provenance(context: ToolContext, shown_guides: Iterable[str]) -> None:
    context.from_archive |= not read_marks(context.folder).guides.isdisjoint(shown_guides)


GUIDE_TOOLS: list[Tool] = [
    tool(list_guides, "guides", "READ_DOCUMENT", exposure="on_demand", family="reading"),
    tool(read_guide, "guides", "READ_DOCUMENT", family="reading"),
    tool(write_guide, "guides", "MUTATE_DOCUMENT", exposure="on_demand", family="notes"),
]
