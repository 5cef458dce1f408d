"""Providers' keys. Kept apart from the settings, which people put in public repositories."""

import os
import re
from pathlib import Path

from fieldterm.errors import FieldtermError
from fieldterm.files import write_atomically
from fieldterm.folders import config_folder
from fieldterm.settings import VERSION, read_toml

_KEY_VARIABLE = re.compile(r"_API_KEY(_\d+)?$")


def keys_path() -> Path:
    return config_folder() / "keys.toml"


def saved_keys() -> dict[str, str]:
    """The keys in keys.toml, by the provider or the server that each is for."""
    table = read_toml(keys_path()) if keys_path().exists() else {}
    return {place: key for place, key in table.items() if isinstance(key, str)}


def save_key(place: str, key: str) -> None:
    import tomlkit

    write_atomically(keys_path(), tomlkit.dumps({"version": VERSION, **saved_keys(), place: key}))


def provider_keys() -> list[str]:
    """Every provider's key that this process can see, in the environment or in keys.toml."""
    given = [value for name, value in os.environ.items() if _KEY_VARIABLE.search(name)]
    try:
        return [*given, *saved_keys().values()]
    except (FieldtermError, OSError):  # Reported when a model is chosen.
        return given
