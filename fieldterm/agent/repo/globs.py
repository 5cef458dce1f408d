"""Globs over the paths of a checkout. `*` stays within a folder, and `**` crosses folders."""

from collections.abc import Callable
from functools import lru_cache
from itertools import takewhile

from fieldterm.errors import FieldtermError

_SPECIAL = frozenset("*?[{\\")


@lru_cache(maxsize=64)
def matcher(globs: tuple[str, ...]) -> Callable[[str], bool]:
    """Return a test of whether any glob matches a path. A folder's name matches its files."""
    from wcmatch import glob as wcglob

    patterns = []
    for glob in map(_normalise, globs):
        patterns.append(glob)
        if _is_literal(glob):
            patterns.append(f"{glob}/**")
    try:
        return wcglob.compile(patterns, flags=wcglob.GLOBSTAR | wcglob.DOTGLOB | wcglob.BRACE).match
    except Exception as error:  # wcmatch's error for too many patterns is private.
        raise FieldtermError(f"That glob cannot be used: {error}") from None


def literal_prefix(glob: str) -> list[str]:
    """Return the names with which every path that the glob matches must start."""
    return list(takewhile(_is_literal, _normalise(glob).split("/")))


def _normalise(glob: str) -> str:
    return "/".join(name for name in glob.split("/") if name not in ("", ".")) or "**"


def _is_literal(glob: str) -> bool:
    return _SPECIAL.isdisjoint(glob)
