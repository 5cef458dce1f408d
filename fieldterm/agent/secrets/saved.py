"""The secrets that a person has saved, each for the commands of one checkout."""

from pathlib import Path

import msgspec

from fieldterm.errors import FieldtermError
from fieldterm.files import write_atomically
from fieldterm.folders import config_folder, make_private
from fieldterm.locks import fast_file_lock
from fieldterm.settings import VERSION, read_toml


def secrets_path() -> Path:
    return config_folder() / "secrets.toml"


def saved_secrets(root: str) -> dict[str, str]:
    return _load().get(root, {})


def save_secret(root: str, name: str, value: str | None) -> None:
    """None removes the secret."""
    import tomlkit

    with fast_file_lock(make_private(config_folder()) / "secrets.lock"):
        by_root = _load()
        variables = by_root.setdefault(root, {})
        if value is None:
            variables.pop(name, None)
        else:
            variables[name] = value
        write_atomically(secrets_path(), tomlkit.dumps({"version": VERSION, **by_root}))


def _load() -> dict[str, dict[str, str]]:
    path = secrets_path()
    try:
        return msgspec.convert(read_toml(path), dict[str, dict[str, str]]) if path.exists() else {}
    except msgspec.ValidationError as error:
        raise FieldtermError(f"{path} needs a table for each folder: {error}") from None
