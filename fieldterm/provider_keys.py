"""Providers' keys. Kept apart from the settings, which people put in public repositories."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from fieldterm.errors import FieldtermError
from fieldterm.files import write_atomically
from fieldterm.folders import config_folder, make_private
from fieldterm.settings import VERSION, KeyStore, load_settings, read_toml

_KEY_VARIABLE = re.compile(r"_API_KEY(_\d+)?$")


def keys_path() -> Path:
    return config_folder() / "keys.toml"


def key_stores() -> dict[str, KeyStore]:
    """Where each saved key is, by its provider or server. This never opens the keychain."""
    return {
        place: "file" if isinstance(entry, str) else "keychain"
        for place, entry in _entries().items()
    }


def uses_keychain() -> bool:
    """Whether finding a key may have to wait for the person to unlock the keychain."""
    try:
        return "keychain" in key_stores().values()
    except (FieldtermError, OSError):  # Reported when a key is needed.
        return False


def saved_keys(prefix: str = "") -> dict[str, str]:
    """The saved keys, by the provider or the server that each is for, if that has the prefix."""
    return {
        place: _key(place, entry) for place, entry in _entries().items() if place.startswith(prefix)
    }


def save_key(place: str, key: str) -> None:
    save_keys({place: key})


def save_keys(keys: Mapping[str, str]) -> None:
    """Save keys where the setting `key_store` says, and remove them from the other store."""
    from fieldterm import keychain

    if "version" in keys:
        raise FieldtermError("A key cannot be saved under the name 'version'.")
    store = load_settings().key_store
    with _lock():
        entries = _entries()
        for place, key in keys.items():
            if store == "keychain":
                keychain.write(place, key)
                entries[place] = {"keychain": os.urandom(8).hex()}
                continue
            if _is_in_keychain(entries.get(place)):
                with suppress(FieldtermError):  # Losing the keychain is a reason to use the file.
                    keychain.remove(place)
            entries[place] = key
        _write(entries)


def remove_keys(places: Iterable[str]) -> bool:
    """Returns whether any of them was saved."""
    from fieldterm import keychain

    with _lock():
        entries = _entries()
        saved = [place for place in places if place in entries]
        for place in saved:
            if _is_in_keychain(entries.pop(place)):
                keychain.remove(place)
        if saved:
            _write(entries)
    return bool(saved)


def provider_keys() -> list[str]:
    """Every provider's key that this process can see, in the environment or saved."""
    keys = [value for name, value in os.environ.items() if _KEY_VARIABLE.search(name)]
    with suppress(FieldtermError, OSError):  # Reported when a model is chosen.
        # The file's keys come first, since a locked keychain ends the loop.
        for place, entry in sorted(_entries().items(), key=lambda item: _is_in_keychain(item[1])):
            keys.append(_key(place, entry, retry=False))
    return keys


def _entries() -> dict[str, Any]:
    """Each entry of keys.toml is a key, or a table which says that the keychain has it."""
    table = read_toml(keys_path()) if keys_path().exists() else {}
    return {
        place: entry
        for place, entry in table.items()
        if isinstance(entry, str) or _is_in_keychain(entry)
    }


def _is_in_keychain(entry: object) -> bool:
    return isinstance(entry, dict) and "keychain" in entry


def _key(place: str, entry: Any, retry: bool = True) -> str:
    if isinstance(entry, str):
        return entry
    from fieldterm import keychain

    return keychain.READINGS.key(place, str(entry["keychain"]), retry)


def _lock() -> AbstractContextManager[None]:
    from fieldterm.locks import file_lock

    return file_lock(make_private(config_folder()) / "keys.lock")


def _write(entries: dict[str, Any]) -> None:
    import tomlkit

    write_atomically(keys_path(), tomlkit.dumps({"version": VERSION, **entries}))
