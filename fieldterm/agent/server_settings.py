"""Reads the tables of servers from the user's settings and from a checkout's."""

from pathlib import Path
from typing import Any, NamedTuple

from fieldterm.agent.project.consent import has_consent
from fieldterm.agent.project.settings import PROJECT_SETTINGS, load_project_settings
from fieldterm.agent.repo.scope import Scope
from fieldterm.errors import FieldtermError, describe
from fieldterm.settings import load_settings


class ServerTable(NamedTuple):
    values: dict[str, Any]
    """As it was written. It is checked by itself, so that one mistake costs only one server."""
    folder: Path
    """Where the server runs."""


def server_tables(setting: str, scope: Scope | None) -> tuple[dict[str, ServerTable], list[str]]:
    """Return the servers by name, and why any were left out. The checkout's beat the user's."""
    own: dict[str, dict[str, Any]] = getattr(load_settings(), setting)
    tables = {name: ServerTable(values, Path.home()) for name, values in own.items()}
    if scope is None:
        return tables, []
    try:
        project = load_project_settings(scope.root)
        declared = project.get(setting, dict[str, dict[str, Any]], {})
    except (FieldtermError, OSError) as error:
        return tables, [describe(error)]
    if declared and not has_consent(project.file):
        return tables, [f"The {setting} of {PROJECT_SETTINGS} wait for your consent: see /trust."]
    for name, values in declared.items():
        tables[name] = ServerTable(values, Path(scope.root))
    return tables, []
