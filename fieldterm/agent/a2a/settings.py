"""The settings of one A2A server."""

import os
import re

import msgspec
from msgspec import Struct

from fieldterm.agent.accounts.named import is_safe_for_tokens
from fieldterm.errors import FieldtermError
from fieldterm.settings import Seconds, load_settings

_VARIABLE = re.compile(r"\$\{(\w+)\}")


class PeerSettings(Struct, forbid_unknown_fields=True):
    url: str
    token: str = ""
    timeout_seconds: Seconds = 600
    """How long one message may take, from connecting to the answer."""

    def __repr__(self) -> str:
        return f"PeerSettings({self.url!r})"  # Never the token.


def peer_settings(name: str) -> PeerSettings:
    """Check a server's table, and fill in the `${NAME}` of its token."""
    tables = load_settings().a2a_servers
    if name not in tables:
        known = f"They have: {', '.join(tables)}." if tables else "They have no a2a_servers."
        raise FieldtermError(f"The settings have no A2A server '{name[:80]}'. {known}")
    where = f"a2a_servers.{name} in the settings"
    try:
        settings = msgspec.convert(tables[name], PeerSettings)
    except msgspec.ValidationError as error:
        raise FieldtermError(f"{where}: {error}") from None
    if not is_safe_for_tokens(settings.url):
        raise FieldtermError(f"{where}: the url must be HTTPS, or on this machine.")

    def value_of(match: re.Match[str]) -> str:
        if not os.environ.get(match[1]):
            raise FieldtermError(f"{where}: {match[1]} was not set when the engine started.")
        return os.environ[match[1]]

    settings.token = _VARIABLE.sub(value_of, settings.token).strip()
    if not is_valid_token(settings.token):
        raise FieldtermError(f"{where}: the token has a character that no token has.")
    return settings


def is_valid_token(token: str) -> bool:
    return token.isascii() and token.isprintable() and " " not in token
