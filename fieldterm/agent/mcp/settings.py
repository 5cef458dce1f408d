"""The settings of one MCP server."""

import os
import re
from typing import Any, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from fieldterm.chatlog.redaction import KnownSecrets
from fieldterm.errors import FieldtermError
from fieldterm.settings import Seconds

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]*")
_VARIABLE = re.compile(r"\$\{(\w+)\}")


class McpSettings(Struct, forbid_unknown_fields=True):
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}
    transport: Literal["http", "sse"] = "http"
    timeout_seconds: Seconds = 60

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either a command or a url")
        if self.command and (self.headers or self.transport != "http"):
            raise ValueError("headers and transport go with a url, not with a command")
        if self.url and (self.args or self.env):
            raise ValueError("args and env go with a command, not with a url")
        if self.url and urlsplit(self.url).scheme not in ("http", "https"):
            raise ValueError("the url must begin with http:// or https://")


def checked_settings(name: str, values: dict[str, Any], secrets: KnownSecrets) -> McpSettings:
    """Check a server's table, and fill in each `${NAME}`, whose value becomes a known secret."""
    if not _NAME.fullmatch(name):
        raise FieldtermError("a server's name may have only letters, digits, - and _")
    try:
        settings = msgspec.convert(values, McpSettings)
    except msgspec.ValidationError as error:
        raise FieldtermError(f"its settings are wrong: {error}") from None

    def value_of(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise FieldtermError(f"the variable {match[1]} was not set when the engine started")
        secrets.add(os.environ[match[1]])
        return os.environ[match[1]]

    for table in (settings.env, settings.headers):
        for key, text in table.items():
            table[key] = _VARIABLE.sub(value_of, text)
    return settings
