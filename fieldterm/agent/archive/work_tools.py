"""The `chatlog.*` tools that say what chats did to code. The model reads their docstrings.

`why` and `blame` read a repository, which the caller may have no other way to read. So the caller
must be allowed to open it, and even then gets none of its text: only line numbers and hashes.
"""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from fieldterm.agent.archive.tools import OpenView, Page, page_numbers, page_slice, run_with_view
from fieldterm.agent.archive.view import ArchiveView
from fieldterm.agent.tools.definition import JsonObject, Tool, ToolContext, ToolResult, tool
from fieldterm.chatlog import views
from fieldterm.chatlog.attribution.blame import blame
from fieldterm.chatlog.attribution.git import Repository
from fieldterm.chatlog.attribution.model import EVIDENCE_TEXT, BlamedLine, Contribution
from fieldterm.chatlog.attribution.why import why
from fieldterm.chatlog.card.build import make_card
from fieldterm.chatlog.diffs import chat_diff
from fieldterm.chatlog.projects.overview import list_projects
from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError

OpenRepository = Callable[[ToolContext, str, str], Awaitable[Repository]]
"""Takes a tool's name and the folder that it was given. Raises if the caller may not read that."""
_LineNumber = Annotated[int, Meta(ge=1)]

_LONG_ROWS_PER_PAGE = 15
_MAX_REQUEST_CHARS = 240
_MAX_ADDRESSES = 20
_MAX_FOLDERS = 5


class WorkTools:
    def __init__(self, open_view: OpenView, open_repository: OpenRepository) -> None:
        self._open_view = open_view
        self._open_repository = open_repository

    def tools(self) -> list[Tool]:
        return [
            tool(
                function,
                "chatlog",
                "FILESYSTEM_READ",
                name=f"chatlog.{function.__name__}",
                exposure="on_demand",
                family="reading",
            )
            for function in (self.show, self.diff, self.why, self.blame, self.projects)
        ]

    async def show(self, context: ToolContext, chat: str, page: Page = 1) -> ToolResult:
        """What a past chat did: its goal, ending, files, commits, corrections, open items, cost."""

        def work(view: ArchiveView) -> ToolResult:
            card = make_card(view.library.archive, view.open(chat), view.redactor)
            fields: JsonObject = msgspec.to_builtins(card)
            lists = {name: rows for name, rows in fields.items() if isinstance(rows, list)}
            for name, rows in lists.items():
                fields[name] = rows[page_slice(page, _LONG_ROWS_PER_PAGE)]
            longest = max(lists.values(), key=len)
            return ToolResult(page_numbers(longest, page, _LONG_ROWS_PER_PAGE) | fields)

        return await run_with_view(self._open_view, context, work)

    async def diff(
        self, context: ToolContext, chat: str, path: str = "", page: Page = 1
    ) -> ToolResult:
        """A past chat's edits to its repository, or to one `path`, as unified diffs."""

        def work(view: ArchiveView) -> ToolResult:
            opened = view.open(chat)
            diffs = chat_diff(view.library.archive, opened, path or None, view.redactor)
            diffs = [diff for diff in diffs if diff.in_repository or path]
            text = "".join(diff.text for diff in diffs)
            return ToolResult(
                view.describe_chat(opened.info)
                | page_numbers(text, page, view.page_chars)
                | {"files": len(diffs), "text": text[page_slice(page, view.page_chars)]}
            )

        return await run_with_view(self._open_view, context, work)

    async def why(
        self, context: ToolContext, commit: str, repo: str = "", page: Page = 1
    ) -> ToolResult:
        """The past chats that made a git commit, likeliest first, with the request behind it.
        `repo` is the repository's folder.
        """
        context.from_archive = True
        repository = await self._open_repository(context, "chatlog.why", repo)

        def work(view: ArchiveView) -> ToolResult:
            answer = why(view.library.archive, repository, commit)
            shown = answer.chats[page_slice(page, _LONG_ROWS_PER_PAGE)]
            chats = [_describe_contribution(view, contribution) for contribution in shown]
            pages = page_numbers(answer.chats, page, _LONG_ROWS_PER_PAGE)
            return ToolResult(pages | {"commit": answer.commit, "chats": chats})

        return await run_with_view(self._open_view, context, work)

    async def blame(
        self,
        context: ToolContext,
        path: str,
        first: _LineNumber = 1,
        last: _LineNumber | None = None,
        rev: str = "",
        repo: str = "",
        page: Page = 1,
    ) -> ToolResult:
        """Which past chat, edit and request wrote each line of a file in a git repository. `path`
        is from its top, and `repo` is its folder. Gives ranges of line numbers, but not their text.
        """
        context.from_archive = True
        if last is not None and last < first:
            raise FieldtermError("`last` is before `first`.")
        repository = await self._open_repository(context, "chatlog.blame", repo)

        def work(view: ArchiveView) -> ToolResult:
            span = first, last or sys.maxsize
            lines = blame(view.library.archive, repository, path, rev or None, span)
            runs = [list(run) for _, run in groupby(lines, _origin)]
            ranges = _describe_runs(view, runs[page_slice(page, _LONG_ROWS_PER_PAGE)])
            return ToolResult(page_numbers(runs, page, _LONG_ROWS_PER_PAGE) | {"ranges": ranges})

        return await run_with_view(self._open_view, context, work)

    async def projects(self, context: ToolContext, page: Page = 1) -> ToolResult:
        """List the person's projects, latest first. A project is a repository with its clones."""

        def work(view: ArchiveView) -> ToolResult:
            projects = list_projects(view.library.archive)
            rows = [
                {
                    "name": view.redactor.excerpt(project.name),
                    "chats": project.chats,
                    "date": views.local_time(project.updated),
                    "folders": list(map(view.redactor.text, project.folders[:_MAX_FOLDERS])),
                    "more_folders": len(project.folders[_MAX_FOLDERS:]),
                }
                for project in projects[page_slice(page, _LONG_ROWS_PER_PAGE)]
            ]
            pages = page_numbers(projects, page, _LONG_ROWS_PER_PAGE)
            return ToolResult(pages | {"projects": rows})

        return await run_with_view(self._open_view, context, work)


async def open_with_approval(context: ToolContext, tool_name: str, folder: str) -> Repository:
    """Open a repository for the agent. "Always" holds only for the folder that it was said of."""
    scope = context.scope
    start = Path(scope.root) if scope else context.folder
    path = (start / Path(folder).expanduser()).resolve()
    # Below a checkout's top, git would answer about files outside the scope too.
    is_open = scope and path == start and "**" in scope.read and (path / ".git").exists()
    if not is_open:
        await context.approve(tool_name, [f"read the git repository at {path}"], str(path))
    return await asyncio.to_thread(Repository.open, path)


def opener_for(allowed: Sequence[Path]) -> OpenRepository:
    """Open only the repositories that hold these folders. The first is the default."""

    def open_if_allowed(folder: str) -> Repository:
        wanted = (allowed[0] / Path(folder).expanduser()).resolve()
        for candidate in allowed:
            # Nothing is run in any other folder, so a refusal says nothing of what is there.
            if candidate.is_relative_to(wanted):
                repository = Repository.open(candidate)
                if wanted.is_relative_to(repository.root):
                    return repository
        raise FieldtermError(
            f"This server may read only the repository at {' or '.join(map(str, allowed))}."
            " `fieldterm mcp --repo DIR` allows another."
        )

    async def open_repository(context: ToolContext, tool_name: str, folder: str) -> Repository:
        return await asyncio.to_thread(open_if_allowed, folder)

    return open_repository


def _origin(line: BlamedLine) -> tuple[str | None, ...]:
    return line.commit, line.chat, line.address


def _describe_contribution(view: ArchiveView, contribution: Contribution) -> JsonObject:
    return _describe_request(view, contribution.chat, contribution.request_address) | {
        "evidence": EVIDENCE_TEXT[contribution.evidence],
        "lines": contribution.lines,
        "addresses": contribution.addresses[:_MAX_ADDRESSES],
        "more_addresses": len(contribution.addresses[_MAX_ADDRESSES:]),
    }


def _describe_runs(view: ArchiveView, runs: list[list[BlamedLine]]) -> list[JsonObject]:
    @cache
    def describe_request(chat: str, address: str | None) -> JsonObject:
        return _describe_request(view, chat, address)

    rows = []
    for run in runs:
        line = run[0]
        row = {"first": line.line, "last": run[-1].line, "commit": line.commit, "chat": None}
        if line.chat:
            row |= describe_request(line.chat, line.request_address) | {"address": line.address}
        rows.append(row)
    return rows


def _describe_request(view: ArchiveView, chat_id: str, address: str | None) -> JsonObject:
    """The request is read from its block, so that it is redacted before it is shortened."""
    chat = view.open(chat_id)
    request = None
    if address:
        request = one_line(view.redactor.block(chat.block(address)).text, _MAX_REQUEST_CHARS)
    return view.describe_chat(chat.info) | {"request": request, "request_address": address}
