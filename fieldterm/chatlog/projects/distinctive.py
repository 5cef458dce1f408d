"""Tells the names that belong to one repository from those that any repository might have."""

import posixpath
import re
from functools import cache
from pathlib import Path

_WORD = re.compile(r"[A-Z]?[a-z]{3,}")
_INSTALLED_OR_SETTINGS = re.compile(
    r"(?:^|/)(?:\.|(?:node_modules|vendor|site-packages|components/ui|config)/)|\.config\.\w+$"
)
_MIN_BRANCH_WORDS = 3


def is_distinctive_path(path: str) -> bool:
    """Whether a path has a word that neither convention nor a framework's template explains."""
    if _INSTALLED_OR_SETTINGS.search(path):
        return False
    return _has_uncommon_word(posixpath.splitext(path)[0])


def is_distinctive_branch(branch: str) -> bool:
    """Whether two repositories are unlikely to both have a branch of this name."""
    if branch.startswith(("dependabot/", "renovate/")):
        return False
    return len(_WORD.findall(branch)) >= _MIN_BRANCH_WORDS and _has_uncommon_word(branch)


def _has_uncommon_word(text: str) -> bool:
    common = _common_words()
    words = (word.lower() for word in _WORD.findall(text))
    return any(word not in common and word.removesuffix("s") not in common for word in words)


@cache
def _common_words() -> frozenset[str]:
    return frozenset(Path(__file__).with_name("common_words.txt").read_text("utf-8").split())
