"""The archive's tools over the team's archive.

Each call has a connection of its own, so an idle engine takes up none of the server's, and a call
works again as soon as the server does.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

from fieldterm.agent.archive.tools import ArchiveTools
from fieldterm.agent.archive.view import ArchiveView
from fieldterm.agent.archive.work_tools import OpenRepository, WorkTools
from fieldterm.agent.templates import prompt
from fieldterm.agent.tools.definition import Tool, ToolContext, ToolResult
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.team.connection import open_team_archive
from fieldterm.chatlog.team.settings import read_team_settings
from fieldterm.errors import FieldtermError
from fieldterm.folders import data_folder
from fieldterm.lenses.library import Library

NAMESPACE = "team"


class _SingleCallView(ArchiveView):
    def run(self, work: Callable[[ArchiveView], ToolResult]) -> ToolResult:
        with self.library.archive:
            return work(self)


def open_team_view(secrets: Iterable[str]) -> ArchiveView:
    """Connect, which is slow. The caller closes the view's archive."""
    return ArchiveView(Library(open_team_archive()), Redactor(secrets))


def team_tools(open_repository: OpenRepository) -> list[Tool]:
    """The tools that only read, under their usual names."""
    tools = [
        *ArchiveTools(_open_for_one_call).read_only_tools(),
        *WorkTools(_open_for_one_call, open_repository).tools(),
    ]
    note = prompt("team_tool")
    return [replace(tool, description=f"{note} {tool.description}") for tool in tools]


def agent_team_tools(open_repository: OpenRepository) -> list[Tool]:
    """The same tools as `team.*`, so that the agent can have them beside the usual ones."""
    return [
        replace(tool, name=_team_name(tool.name), namespace=NAMESPACE, exposure="on_demand")
        for tool in team_tools(open_repository)
    ]


def has_team() -> bool:
    """Whether a team was joined. This does not contact its server."""
    try:
        return bool(read_team_settings(data_folder()).url)
    except FieldtermError:  # `doctor` reports it.
        return False


def _open_for_one_call(context: ToolContext) -> ArchiveView:
    return _SingleCallView(Library(open_team_archive()), Redactor(context.secret_values()))


def _team_name(name: str) -> str:
    """`chatlog.read` becomes `team.read`, and `lens.read` becomes `team.lens_read`."""
    return f"{NAMESPACE}.{name.removeprefix('chatlog.').replace('.', '_')}"
