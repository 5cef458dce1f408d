"""Which language server serves which files."""

from pathlib import PurePosixPath
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.server_settings import server_tables
from fieldterm.errors import FieldtermError


class LanguageServerSettings(Struct, frozen=True, forbid_unknown_fields=True):
    command: Annotated[tuple[str, ...], Meta(min_length=1)]
    extensions: tuple[str, ...]


_USUAL_SERVERS = (
    LanguageServerSettings(("jedi-language-server",), (".py", ".pyi")),
    LanguageServerSettings(
        ("typescript-language-server", "--stdio"), (".ts", ".tsx", ".js", ".jsx")
    ),
    LanguageServerSettings(("gopls",), (".go",)),
    LanguageServerSettings(("rust-analyzer",), (".rs",)),
    LanguageServerSettings(("clangd",), (".c", ".h", ".cc", ".cpp", ".hpp")),
)


def settings_for(scope: Scope, path: str) -> LanguageServerSettings | str:
    """Return the server for a file, or a note that says why there is none."""
    extension = PurePosixPath(path).suffix
    tables, problems = server_tables("language_servers", scope)
    chosen = []
    for name, table in tables.items():
        try:
            chosen.append(msgspec.convert(table.values, LanguageServerSettings))
        except msgspec.ValidationError as error:
            raise FieldtermError(f"The setting language_servers.{name}: {error}") from None
    for settings in (*reversed(chosen), *_USUAL_SERVERS):
        if extension in (f".{each.removeprefix('.')}" for each in settings.extensions):
            return settings
    return " ".join([f"No language server is set for {path}.", *problems])
