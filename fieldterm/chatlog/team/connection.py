"""Joining and leaving a team, and opening its archive."""

from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.sqlite.derived import remove_derived
from fieldterm.chatlog.store.sqlite.lens_index import TEAM_FILE_NAME
from fieldterm.chatlog.team.settings import (
    TeamSettings,
    changing_team_settings,
    joined_team,
    read_team_settings,
)
from fieldterm.errors import FieldtermError
from fieldterm.folders import data_folder

if TYPE_CHECKING:
    from fieldterm.chatlog.store.postgres.members import Members


class Joined(Struct):
    url: str
    """As it was saved, with no password."""
    member: str
    is_administrator: bool
    had_password: bool
    replaced_url: str
    """The team that was left for this one, if there was one."""


def open_team_archive(folder: Path | None = None) -> Archive:
    """Open the archive of the team that was joined from this folder, by default the user's."""
    folder = folder or data_folder()
    return Archive.open_team(joined_team(folder).url, folder)


def members_of(team: Archive) -> "Members":
    from fieldterm.chatlog.store.postgres.store import PostgresStore

    assert isinstance(team.store, PostgresStore)
    return team.store.members


def join_team(url: str, folder: Path) -> Joined:
    """Make or upgrade the schema if that is needed, and remember the server."""
    if not url.strip():  # Probably an unset variable. libpq would take it for its default server.
        raise FieldtermError("The URL is empty. One looks like postgresql://USER@HOST/DATABASE.")
    earlier_url = read_team_settings(folder).url
    with Archive.open_team(url, folder, create=True) as team:
        members = members_of(team)
        member, is_administrator = members.me(), members.is_administrator()
    # This needs psycopg, whose absence was reported above.
    from fieldterm.chatlog.store.postgres.url import has_password, without_password

    saved_url = without_password(url)
    with changing_team_settings(folder) as settings:
        if settings.url != saved_url:
            _clear_choices(settings)
        settings.url = saved_url
    replaced_url = "" if earlier_url == saved_url else earlier_url
    return Joined(saved_url, member, is_administrator, has_password(url), replaced_url)


def leave_team(folder: Path) -> str:
    """Stop using the team from this machine, without contacting its server. Returns its URL."""
    url = joined_team(folder).url
    with changing_team_settings(folder) as settings:
        _clear_choices(settings)
        settings.url = ""
    remove_derived(folder / TEAM_FILE_NAME)  # It holds the text of teammates' lenses.
    return url


def _clear_choices(settings: TeamSettings) -> None:
    """What was chosen for one team is not offered to another. What was kept back stays so."""
    settings.projects = {}
    settings.automatic = settings.images = False
