"""One running language server, spoken to through pygls."""

import asyncio
import logging
import signal
from collections.abc import Awaitable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple, TypeVar

from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pygls.lsp.client import LanguageClient
from pygls.uris import to_fs_path

from fieldterm import __version__
from fieldterm.agent.lsp.positions import Edit, Position
from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError
from fieldterm.processes import kill_process, signal_group, start_watchdog
from fieldterm.sandbox.launch import Launch
from fieldterm.text import clean_text

REQUEST_SECONDS = 30
DIAGNOSTICS_SECONDS = 3
_CLOSE_SECONDS = 3
_LANGUAGES = {
    "py": "python", "pyi": "python", "rs": "rust", "h": "c", "cc": "cpp", "hpp": "cpp",
    "js": "javascript", "jsx": "javascriptreact", "ts": "typescript", "tsx": "typescriptreact",
}  # fmt: skip
_SEVERITIES = {1: "error", 2: "warning", 3: "information", 4: "hint"}
T = TypeVar("T")

# pygls logs whole messages, and our logs hold no file's text.
logging.getLogger("pygls").addHandler(logging.NullHandler())
logging.getLogger("pygls").propagate = False


class Place(NamedTuple):
    path: Path
    position: Position


class Diagnostic(NamedTuple):
    position: Position
    severity: str
    message: str


class Client(LanguageClient):
    def __init__(self, root: Path, launch: Launch) -> None:
        super().__init__("fieldterm", __version__)
        self.counts_utf16 = True
        self.open_texts: dict[str, str] = {}
        """What the server has been told is in each file, by its path under the root."""
        self._root = root
        self._launch = launch
        self._version_number = 0
        self._diagnostics: dict[Path, asyncio.Future[list[lsp.Diagnostic]]] = {}
        self._last_words = ""
        self._watchdog: asyncio.subprocess.Process | None = None

        @self.feature(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)  # type: ignore[untyped-decorator]
        def keep(published: lsp.PublishDiagnosticsParams) -> None:
            path = _path_of(published.uri)
            if path not in self._diagnostics or self._diagnostics[path].done():
                self._diagnostics[path] = asyncio.Future()
            self._diagnostics[path].set_result(list(published.diagnostics))

    @property
    def has_ended(self) -> bool:
        """pygls's `stopped` also waits for the pipes, which a child of the server may hold open."""
        return self._server is not None and self._server.returncode is not None

    async def start(self) -> None:
        launch = self._launch
        await self.start_io(
            *launch.argv, env=launch.environment, cwd=self._root, start_new_session=True
        )
        assert self._server and self._server.stderr
        self._async_tasks.append(asyncio.create_task(self._read_errors(self._server.stderr)))
        self._watchdog = await start_watchdog(self._server.pid)
        # Code points come first, since some servers count them while they declare UTF-16.
        encodings = [lsp.PositionEncodingKind.Utf32, lsp.PositionEncodingKind.Utf16]
        capabilities = lsp.ClientCapabilities(
            general=lsp.GeneralClientCapabilities(position_encodings=encodings),
            text_document=lsp.TextDocumentClientCapabilities(
                publish_diagnostics=lsp.PublishDiagnosticsClientCapabilities()
            ),
        )
        uri = self._root.as_uri()
        folders = [lsp.WorkspaceFolder(uri, self._root.name)]
        greeting = lsp.InitializeParams(capabilities, root_uri=uri, workspace_folders=folders)
        answer = await self._answer(self.initialize_async(greeting))
        self.counts_utf16 = answer.capabilities.position_encoding != lsp.PositionEncodingKind.Utf32
        self.initialized(lsp.InitializedParams())

    async def close(self) -> None:
        kill_process(self._watchdog)
        if self._server and not self.stopped:  # Its children may have outlived it.
            signal_group(self._server.pid, signal.SIGKILL)
        if self._watchdog:
            await self._watchdog.wait()
        with suppress(TimeoutError):
            await asyncio.wait_for(self.stop(), _CLOSE_SECONDS)  # type: ignore[no-untyped-call]
        await self._launch.finish(None)

    def set_text(self, path: str, text: str | None) -> None:
        """Tell the server what is in a file now. None means that it is gone."""
        if self.open_texts.get(path) == text:
            return
        document = self._document(path)
        self._diagnostics[self._root / path] = asyncio.Future()
        self._version_number += 1
        if text is None:
            del self.open_texts[path]
            self.text_document_did_close(lsp.DidCloseTextDocumentParams(document))
            return
        if path in self.open_texts:
            version = lsp.VersionedTextDocumentIdentifier(self._version_number, document.uri)
            whole = lsp.TextDocumentContentChangeWholeDocument(clean_text(text))
            self.text_document_did_change(lsp.DidChangeTextDocumentParams(version, [whole]))
        else:
            extension = PurePosixPath(path).suffix.removeprefix(".")
            language = _LANGUAGES.get(extension, extension)
            item = lsp.TextDocumentItem(
                document.uri, language, self._version_number, clean_text(text)
            )
            self.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
        self.open_texts[path] = text

    async def diagnostics(self, path: str) -> list[Diagnostic] | None:
        """Return None if the server has said nothing about the file in time."""
        published = self._diagnostics[self._root / path]
        await asyncio.wait([published], timeout=DIAGNOSTICS_SECONDS)
        if not published.done():
            return None
        return [
            Diagnostic(_position(each.range.start), _SEVERITIES[each.severity or 1], each.message)
            for each in published.result()
        ]

    async def places(
        self, kind: Literal["definition", "references"], path: str, position: Position
    ) -> list[Place]:
        document, at = self._document(path), lsp.Position(*position)
        if kind == "definition":
            asked = lsp.DefinitionParams(text_document=document, position=at)
            found = await self._answer(self.text_document_definition_async(asked))
        else:
            context = lsp.ReferenceContext(include_declaration=True)
            wanted = lsp.ReferenceParams(context=context, text_document=document, position=at)
            found = await self._answer(self.text_document_references_async(wanted))
        if isinstance(found, lsp.Location):
            return [_place(found)]
        return [_place(each) for each in found or ()]

    async def rename(self, path: str, position: Position, name: str) -> dict[Path, list[Edit]]:
        asked = lsp.RenameParams(
            text_document=self._document(path), position=lsp.Position(*position), new_name=name
        )
        change = await self._answer(self.text_document_rename_async(asked))
        if change is None:
            return {}
        if change.document_changes is None:
            by_uri = change.changes or {}
            return {_path_of(uri): [_edit(each) for each in by_uri[uri]] for uri in by_uri}
        edits: dict[Path, list[Edit]] = {}
        for step in change.document_changes:
            if not isinstance(step, lsp.TextDocumentEdit):
                raise FieldtermError("This rename would move a file. Nothing was written.")
            edits.setdefault(_path_of(step.text_document.uri), []).extend(map(_edit, step.edits))
        return edits

    def _document(self, path: str) -> lsp.TextDocumentIdentifier:
        return lsp.TextDocumentIdentifier((self._root / path).as_uri())

    async def _answer(self, request: Awaitable[T]) -> T:
        try:
            return await asyncio.wait_for(request, REQUEST_SECONDS)
        except TimeoutError:
            raise FieldtermError(f"The language server took over {REQUEST_SECONDS} s.") from None
        except JsonRpcException as error:
            raise FieldtermError(f"The language server refused: {error.message}") from None
        except RuntimeError:  # pygls raises this when the process has ended.
            raise FieldtermError(f"The language server ended. {self._last_words}".strip()) from None

    async def _read_errors(self, stream: asyncio.StreamReader) -> None:
        """A server whose errors nobody reads would block once the pipe is full."""
        while chunk := await stream.read(1 << 16):
            self._last_words = one_line(chunk.decode(errors="replace")[-300:], 300)


def _path_of(uri: str) -> Path:
    return Path(to_fs_path(uri) or uri)


def _position(position: lsp.Position) -> Position:
    return Position(position.line, position.character)


def _place(found: lsp.Location | lsp.LocationLink) -> Place:
    if isinstance(found, lsp.LocationLink):
        return Place(_path_of(found.target_uri), _position(found.target_selection_range.start))
    return Place(_path_of(found.uri), _position(found.range.start))


def _edit(edit: lsp.TextEdit | lsp.AnnotatedTextEdit | lsp.SnippetTextEdit) -> Edit:
    if isinstance(edit, lsp.SnippetTextEdit):
        raise FieldtermError("The language server sent a snippet. Nothing was written.")
    return Edit(_position(edit.range.start), _position(edit.range.end), edit.new_text)
