"""The names that a person is likely to say, and a speech model is likely to misspell."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain, islice, zip_longest
from pathlib import PurePosixPath

from fieldterm.agent.repo.deadline import Deadline
from fieldterm.agent.repo.listing import Selection, walk
from fieldterm.agent.repo.scope import Scope
from fieldterm.chatlog.model import Block
from fieldterm.errors import FieldtermError

_MAX_NAMES = 12
_RECENT_BLOCKS = 30
_MAX_BLOCK_CHARS = 4000
_MAX_FILES = 5000
_WALK_SECONDS = 0.3
_NAME = re.compile(
    r"""
    (?<=`) [a-zA-Z]{3,} (?=`)                        # a word set as code
    | \b [a-zA-Z][\w-]+ \. [a-z]{2,4} \b (?![./(])   # a file
    | \b [a-zA-Z]+ (?: _[a-zA-Z]+ )+ \b              # snake_case
    | \b [A-Z]?[a-z]+ (?: [A-Z][a-z]+ )+ \b          # CamelCase
    """,
    re.VERBOSE,
)


def names_in_turns(blocks: Sequence[Block]) -> list[str]:
    """Return the identifiers and file names in the last blocks, newest first."""
    names: list[str] = []
    for block in reversed(blocks[-_RECENT_BLOCKS:]):
        if block.kind in ("user", "reply"):
            names += _NAME.findall(block.text[:_MAX_BLOCK_CHARS])
        elif block.tool:
            names += _NAME.findall(block.tool.gist)
    return _first_distinct(names)


def names_in_checkout(scope: Scope) -> list[str]:
    """Return the checkout's name, then those of its last changed files and their folders."""
    changed_at = {}
    with suppress(FieldtermError, OSError):
        for path in islice(walk(Selection(scope, "**"), Deadline(_WALK_SECONDS)), _MAX_FILES):
            changed_at[path] = os.lstat(os.path.join(scope.root, path)).st_mtime
    names = [os.path.basename(scope.root)]
    for newest in sorted(changed_at, key=changed_at.__getitem__, reverse=True):
        file = PurePosixPath(newest)
        names += [file.stem, file.parent.name]
    return _first_distinct(name for name in names if name[:1].isalpha() and name.isprintable())


def interleave(*sources: Iterable[str]) -> list[str]:
    """Take from each source in turn, because the model reads only the first few dozen names."""
    return list(dict.fromkeys(filter(None, chain.from_iterable(zip_longest(*sources)))))


def _first_distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))[:_MAX_NAMES]
