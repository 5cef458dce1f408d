"""Where fieldterm keeps things. `FIELDTERM_HOME` puts them all under one folder."""

import os
from pathlib import Path


def _folder(kind: str) -> Path:
    if home := os.environ.get("FIELDTERM_HOME"):
        return Path(home).expanduser().absolute() / kind
    import platformdirs

    return Path(getattr(platformdirs, f"user_{kind}_dir")("fieldterm", appauthor=False))


def data_folder() -> Path:
    """The archive and the lenses: what a backup must hold."""
    return _folder("data")


def config_folder() -> Path:
    return _folder("config")


def cache_folder() -> Path:
    return _folder("cache")


def path_with_tilde(path: Path) -> str:
    """Return a path for people to read, with `~` for the home folder."""
    home = Path.home().resolve()
    return str("~" / path.relative_to(home) if path.is_relative_to(home) else path)


def make_private(folder: Path) -> Path:
    """Create the folder and its missing parents, open to this user alone."""
    if not folder.is_dir():
        make_private(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder
