"""The `lsp` and `lsp.rename` tools."""

import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from fieldterm.agent.lsp.positions import Edit, Lines
from fieldterm.agent.lsp.servers import LanguageServer, LanguageServers
from fieldterm.agent.lsp.settings import settings_for
from fieldterm.agent.repo.access import check_path, open_file, read_all
from fieldterm.agent.repo.changes import FileChange
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.repo.text_file import TextFile
from fieldterm.agent.tools.definition import JsonObject, Tool, ToolContext, ToolResult, tool
from fieldterm.agent.tools.repo_files import write_changes
from fieldterm.errors import FieldtermError

if TYPE_CHECKING:
    from fieldterm.agent.lsp.client import Client, Place

MAX_ITEMS = 50
_MAX_LINE_CHARS = 200


class LspTools:
    def __init__(self, servers: LanguageServers) -> None:
        self._servers = servers
        self._tools = [
            tool(self.lsp, "lsp", "FILESYSTEM_READ", exposure="on_demand", family="reading"),
            tool(
                self.rename,
                "lsp",
                "FILESYSTEM_WRITE",
                name="lsp.rename",
                exposure="on_demand",
                family="editing",
            ),
        ]

    def tools(self, scope: Scope | None) -> list[Tool]:
        return self._tools if scope else []

    async def lsp(
        self,
        context: ToolContext,
        action: Literal["diagnostics", "definition", "references"],
        path: str,
        line: int = 1,
        column: int = 1,
    ) -> ToolResult:
        """Ask a language server for a file's problems, or for the definition of or references to
        the name at a place. Lines and columns count from 1.
        """
        scope = _scope(context)
        path = check_path(scope, path)
        server = self._server_for(scope, path)
        if isinstance(server, str):
            return ToolResult({"note": server})
        async with server.in_use(context) as client:
            lines = _send_files(client, scope, path)
            if action == "diagnostics":
                return await _diagnostics(client, path, lines)
            places = await client.places(action, path, lines.position(line, column))
            described = [_describe_place(client, scope, place) for place in places[:MAX_ITEMS]]
            return _listing("places", described, len(places))

    async def rename(
        self, context: ToolContext, path: str, line: int, column: int, new_name: str
    ) -> ToolResult:
        """Rename the name at a place, in every file or in none. Lines and columns count from 1."""
        scope = _scope(context)
        path = check_path(scope, path)
        server = self._server_for(scope, path)
        if isinstance(server, str):
            raise FieldtermError(f"Nothing was renamed. {server}")
        async with server.in_use(context) as client:
            position = _send_files(client, scope, path).position(line, column)
            edits = await client.rename(path, position, new_name)
            changes = [_plan_change(client, scope, file, edits[file]) for file in sorted(edits)]
        changes = [change for change in changes if change.after != change.before]
        if not changes:
            raise FieldtermError("The language server found nothing to rename there.")
        return await write_changes(scope, changes)

    def _server_for(self, scope: Scope, path: str) -> LanguageServer | str:
        """Return a file's server, or a note that says why there is none."""
        settings = settings_for(scope, path)
        if isinstance(settings, str):
            return settings
        program = settings.command[0]
        if not shutil.which(str(Path(scope.root, program)) if "/" in program else program):
            return f"The language server {program} is not installed."
        return self._servers.get(scope, settings)


def _scope(context: ToolContext) -> Scope:
    if context.scope is None:
        raise FieldtermError("This chat has no repository.")
    return context.scope


def _read(scope: Scope, path: str) -> bytes:
    with open_file(scope, path) as file:
        return read_all(file, path)


def _read_text(scope: Scope, path: str) -> str:
    return TextFile.decode(_read(scope, path), path).text


def _send_files(client: "Client", scope: Scope, path: str) -> Lines:
    """Send this file, and any change to those sent before, which the server no longer reads."""
    text = _read_text(scope, path)
    for other in client.open_texts.keys() - {path}:
        try:
            client.set_text(other, _read_text(scope, other))
        except FieldtermError:
            client.set_text(other, None)
    client.set_text(path, text)
    return Lines(text, client.counts_utf16)


async def _diagnostics(client: "Client", path: str, lines: Lines) -> ToolResult:
    found = await client.diagnostics(path)
    if found is None:
        return ToolResult({"note": "The language server has not reported on this file yet."})
    described = [
        {
            "line": each.position.line + 1,
            "column": lines.column(each.position),
            "severity": each.severity,
            "message": each.message,
        }
        for each in found[:MAX_ITEMS]
    ]
    return _listing("diagnostics", described, len(found))


def _listing(name: str, items: list[JsonObject], total: int) -> ToolResult:
    return ToolResult({name: items, "total": total, "complete": total == len(items)})


def _relative(scope: Scope, file: Path) -> str:
    """A path outside the root stays absolute, and so is refused by whatever opens it."""
    return str(file.relative_to(scope.root) if file.is_relative_to(scope.root) else file)


def _describe_place(client: "Client", scope: Scope, place: "Place") -> JsonObject:
    path = _relative(scope, place.path)
    described: JsonObject = {"path": path, "line": place.position.line + 1}
    try:
        lines = Lines(_read_text(scope, path), client.counts_utf16)
    except FieldtermError:
        return described | {"note": "This file may not be read."}
    text = lines.line(place.position.line)
    described["column"] = lines.column(place.position)
    if len(text) <= _MAX_LINE_CHARS:  # Cutting it could leave half a secret, which nothing finds.
        described["text"] = text
    return described


def _plan_change(client: "Client", scope: Scope, file: Path, edits: list[Edit]) -> FileChange:
    path = check_path(scope, _relative(scope, file), writing=True)
    before = _read(scope, path)
    original = TextFile.decode(before, path)
    if client.open_texts.get(path, original.text) != original.text:
        raise FieldtermError(f"{path} has changed meanwhile. Nothing was written.")
    text = Lines(original.text, client.counts_utf16).edited(edits)
    return FileChange(path, before, original.encode(text))
