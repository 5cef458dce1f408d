"""The document's Markdown guides: those at its top, and those in `guides/`."""

import re
from collections.abc import Iterable
from pathlib import Path

from fieldterm.agent.provenance import mark, read_marks
from fieldterm.agent.tools.definition import JsonObject, Tool, ToolContext, tool
from fieldterm.errors import FieldtermError
from fieldterm.files import read_text, write_atomically

STANDING_GUIDE = "AGENTS.md"
_NAME = re.compile(r"\w[\w -]{0,79}")
_MOST_MATCHES = 40


def guide_files(document: Path) -> dict[str, Path]:
    """By their paths in the document. A link could otherwise send any Markdown file to a model."""
    found = sorted([*document.glob("*.md"), *document.glob("guides/*.md")])
    inside = (p for p in found if p.is_file() and p.resolve().is_relative_to(document.resolve()))
    return {str(path.relative_to(document)): path for path in inside if path.name.isprintable()}


def _note_shown(use: ToolContext, names: Iterable[str]) -> None:
    use.from_archive |= not read_marks(use.turn.host.folder).guides.isdisjoint(names)


def _find(use: ToolContext, name: str) -> Path:
    files = guide_files(use.turn.host.folder)
    for candidate in (name, f"{name}.md", f"guides/{name}", f"guides/{name}.md"):
        if candidate in files:
            _note_shown(use, [candidate])
            return files[candidate]
    _note_shown(use, files)
    raise FieldtermError(f"There is no guide '{name}'. There are: {', '.join(files) or 'none'}.")


async def list_guides(use: ToolContext, query: str = "") -> JsonObject:
    """List the document's Markdown guides. With a query, also the lines that hold it."""
    files, matches = guide_files(use.turn.host.folder), list[str]()
    _note_shown(use, files)
    redactor = use.turn.redactor()
    for name, path in files.items() if query else ():
        for number, line in enumerate(path.read_text(errors="replace").splitlines(), 1):
            if query.lower() in line.lower() and len(matches) < _MOST_MATCHES:
                matches.append(f"{name}:{number}: {redactor.text(line)[:200]}")
    return {"guides": list(files)} | ({"matches": matches} if query else {})


async def read_guide(use: ToolContext, name: str) -> JsonObject:
    """Read one of the document's Markdown guides."""
    return {"text": read_text(_find(use, name))}


async def write_guide(use: ToolContext, name: str, text: str, old: str = "") -> JsonObject:
    """Add text to the end of the guide `guides/<name>.md`, making it if need be. With `old`,
    which must occur in it once, put the text in its place.
    """
    if not _NAME.fullmatch(stem := name.removeprefix("guides/").removesuffix(".md")):
        raise FieldtermError("A guide's name is letters, digits, spaces, - and _.")
    path = use.turn.host.folder / "guides" / f"{stem}.md"
    if path.is_symlink() or path.parent.is_symlink():
        raise FieldtermError(f"guides/{stem}.md is behind a link, so it is not written.")
    before = read_text(path) if path.exists() else ""
    if old and (count := before.count(old)) != 1:
        raise FieldtermError(f"`old` occurs {count} times in the guide, not once.")
    gap = "\n" * bool(before and not before.endswith("\n"))
    if use.from_archive:
        mark(use.turn.host.folder, guide=f"guides/{stem}.md")
    write_atomically(path, before.replace(old, text) if old else f"{before}{gap}{text}")
    use.changed.append(f"guides/{stem}.md")
    return {"guide": f"guides/{stem}.md"}


GUIDE_TOOLS: list[Tool] = [
    tool(list_guides, "guides", "READ_DOCUMENT", exposure="on_demand", family="reading"),
    tool(read_guide, "guides", "READ_DOCUMENT", family="reading"),
    tool(write_guide, "guides", "MUTATE_DOCUMENT", exposure="on_demand", family="notes"),
]
