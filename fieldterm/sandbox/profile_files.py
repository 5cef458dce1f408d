"""Finding, reading and choosing profiles. They are read afresh for each command."""

import os
from pathlib import Path
from typing import Any

import msgspec

from fieldterm.errors import FieldtermError
from fieldterm.files import decode_bytes
from fieldterm.folders import config_folder
from fieldterm.sandbox.profile import Profile, tightened
from fieldterm.settings import read_toml, settings_path

DEFAULT_PROFILE = "workspace"
PROJECT_FILE = ".fieldterm/sandbox.toml"
_BUILT_IN_FOLDER = Path(__file__).with_name("profiles")
_MAX_PROJECT_FILE_BYTES = 64 << 10


def user_profiles_folder() -> Path:
    return config_folder() / "sandbox"


def profile_files() -> dict[str, Path]:
    """Each profile's file, by name. A user's file replaces the built-in one of its name."""
    folders = (_BUILT_IN_FOLDER, user_profiles_folder())
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.toml"))}


def load_profile(name: str) -> Profile:
    files = profile_files()
    if name not in files:
        raise FieldtermError(f"There is no sandbox profile '{name}' ({', '.join(files)}).")
    return _checked(read_toml(files[name]), name, files[name])


def user_choice(setting: str, default: str) -> str:
    """The profile that a setting names.

    `load_settings` would use the default in place of a broken file, and so might drop a sandbox.
    """
    path = settings_path()
    is_mentioned = os.path.isfile(path) and setting in decode_bytes(path.read_bytes())[0]
    name = read_toml(path).get(setting, "") if is_mentioned else ""
    if not isinstance(name, str):
        raise FieldtermError(f"{path}: {setting} must be a profile's name, in quotes.")
    return name or default


def choose_profile(root: Path, flag: str = "") -> Profile:
    """The profile that a flag names, or else the user's, as the project has tightened it."""
    if flag:
        return load_profile(flag)
    return with_project_rules(load_profile(user_choice("sandbox", DEFAULT_PROFILE)), root)


def with_project_rules(user: Profile, root: Path) -> Profile:
    path = root / PROJECT_FILE
    if not os.path.lexists(path):
        return user
    return tightened(user, _project_profile(path, user), root)


def _project_profile(path: Path, user: Profile) -> Profile:
    """The file's rules lie over the profile that it names, or else over the user's."""
    is_plain = path.is_file() and not (path.is_symlink() or path.parent.is_symlink())
    if not is_plain or path.stat().st_size > _MAX_PROJECT_FILE_BYTES:
        raise FieldtermError(f"{path} must be a plain file of at most 64 KiB, and not a link.")
    written = read_toml(path)
    base = load_profile(str(written.pop("profile"))) if "profile" in written else user
    values = msgspec.to_builtins(base)
    del values["name"]
    for key, value in written.items():
        both_are_tables = isinstance(value, dict) and isinstance(values.get(key), dict)
        values[key] = values[key] | value if both_are_tables else value
    return _checked(values, base.name, path)


def _checked(values: dict[str, Any], name: str, path: Path) -> Profile:
    if "name" in values:
        raise FieldtermError(f"{path}: a profile is named by its file, so remove `name`.")
    try:
        return msgspec.convert(values | {"name": name}, Profile)
    except msgspec.ValidationError as error:
        raise FieldtermError(f"{path}: {error}") from None
