"""Joining a team, and opening its archive."""

from pathlib import Path

from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.team.settings import changing_team_settings, joined_team
from fieldterm.errors import FieldtermError
from fieldterm.folders import data_folder

_SECRET_PARAMETERS = (
    "password", "sslpassword", "scram_client_key", "scram_server_key", "oauth_client_secret",
)  # fmt: skip
_BAD_URL = (
    "That is not a PostgreSQL URL. One looks like postgresql://USER@HOST:5432/DATABASE,"
    " and any of / ? @ % in a password must be percent-encoded."
)


def open_team_archive(folder: Path | None = None) -> Archive:
    """Open the archive of the team that was joined from this folder, by default the user's."""
    folder = folder or data_folder()
    return Archive.open_team(joined_team(folder).url, folder)


def join_team(url: str, folder: Path) -> str:
    """Make or upgrade the schema if that is needed, and remember the server. Returns its URL."""
    saved_url = without_password(url)
    with Archive.open_team(url, folder, create=True), changing_team_settings(folder) as settings:
        if settings.url != saved_url:  # What was chosen for one team is not offered to another.
            settings.projects = {}
            settings.automatic = settings.images = False
        settings.url = saved_url
    return saved_url


def has_password(url: str) -> bool:
    return any(name in _SECRET_PARAMETERS for name in _parameters(url))


def without_password(url: str) -> str:
    """The URL as it is if it holds no secret, and otherwise its other parameters."""
    if not has_password(url):
        return url
    from psycopg.conninfo import make_conninfo

    kept = {key: value for key, value in _parameters(url).items() if key not in _SECRET_PARAMETERS}
    return make_conninfo(**kept)


def _parameters(url: str) -> dict[str, str]:
    try:
        from psycopg import ProgrammingError
        from psycopg.conninfo import conninfo_to_dict
    except ImportError:
        raise FieldtermError("A team needs psycopg: pip install 'fieldterm[team]'") from None
    try:
        parameters = {key: str(value) for key, value in conninfo_to_dict(url).items()}
    except (ProgrammingError, UnicodeError):  # Its message may quote the password.
        raise FieldtermError(_BAD_URL) from None
    if not parameters or _has_misplaced_password(parameters):
        raise FieldtermError(_BAD_URL)
    return parameters


def _has_misplaced_password(parameters: dict[str, str]) -> bool:
    """An unencoded `@` or `/` makes libpq take part of a password for something that is shown."""
    host = parameters.get("host", "")
    if "@" in parameters.get("dbname", "") or ("@" in host and not host.startswith("/")):
        return True
    return not set(parameters.get("port", "")) <= set("0123456789,")
