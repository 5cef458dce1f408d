"""The texts that the setting `prompts` puts in the place of our own prompts."""

from functools import lru_cache
from pathlib import Path

from fieldterm.errors import FieldtermError
from fieldterm.files import read_text
from fieldterm.settings import PromptFile, load_settings, settings_path


def replaced_prompts() -> dict[str, str | PromptFile]:
    """Return the setting. Each request needs many phrases, so it is read only when it changes."""
    path = settings_path()
    try:
        status = path.stat()
    except OSError:
        return {}
    return _setting(path, status.st_ino, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=1)
def _setting(*version: object) -> dict[str, str | PromptFile]:
    return load_settings().prompts


def replacement_text(replacement: str | PromptFile) -> str:
    """Raises FieldtermError or OSError."""
    if isinstance(replacement, str):
        return replacement
    try:
        path = Path(replacement.file).expanduser()
    except RuntimeError:
        raise FieldtermError(f"{replacement.file} begins with no user's home folder") from None
    return read_text(settings_path().parent / path)
