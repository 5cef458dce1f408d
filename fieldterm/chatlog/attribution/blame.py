"""Finding the edit that wrote each line of a file, and the request that led to it.

git says which commit last changed a line. The lines of each commit are then matched as `why`
matches them, so a line that only resembles some chat's work is not credited to it.
"""

import time
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import groupby, pairwise
from pathlib import Path

from msgspec.structs import replace

from fieldterm.chatlog.attribution.git import FileChange, GitCommit, Repository, SourceLine
from fieldterm.chatlog.attribution.matching import Matcher, Period, is_punctuation, line_weight
from fieldterm.chatlog.attribution.model import BlamedLine
from fieldterm.chatlog.attribution.origins import BlockRef, Origins, request_text
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.work_records import StoredEdit, file_name, line_hash
from fieldterm.chatlog.text import format_count
from fieldterm.errors import FieldtermError

_SHORT_LINE_WEIGHT = 0.2
_LONG_LINE_WEIGHT = 0.5

_Candidates = dict[int, list[StoredEdit]]
"""The edits that may have written a line, by the line's hash, likeliest first."""


def blame(
    archive: Archive,
    repository: Repository,
    path: Path | str,
    revision: str | None = None,
    span: tuple[int, int] | None = None,
) -> list[BlamedLine]:
    """Give each line of a file its commit, its chat, its edit and its request.

    `path` is absolute, or starts at the repository's top folder. With no `revision`, the working
    file is read. `span` is the numbers of the first and the last line that are wanted.
    """
    path = repository.relative_path(path)
    lines = repository.lines(path, revision)
    first, last = span or (1, len(lines))
    if span and not 1 <= first <= len(lines):
        raise FieldtermError(
            f"{path} has no line {first}: it has {format_count(len(lines), 'line')}."
        )
    origins = Origins(archive)
    credit = cache(lambda block: _credit(origins, block))
    blamed = []
    with archive.store.snapshot():
        edits = _edit_of_each_line(origins, lines, path)
        for number in range(first, min(last, len(lines)) + 1):
            line, edit = lines[number - 1], edits[number - 1]
            commit = line.commit.hash if line.commit else None
            if edit is None:
                blamed.append(BlamedLine(number, line.text, commit))
            else:
                credited = credit(BlockRef(edit.chat, edit.address, edit.time))
                blamed.append(replace(credited, line=number, text=line.text, commit=commit))
    return blamed


def _edit_of_each_line(
    origins: Origins, lines: Sequence[SourceLine], path: str
) -> list[StoredEdit | None]:
    names = {file_name(path)} | {file_name(line.path) for line in lines}
    edits = origins.without_copies(origins.archive.store.work.edits_named(names))
    changes: dict[GitCommit | None, FileChange] = {}
    for line in lines:
        changes.setdefault(line.commit, FileChange(path, line.path)).added.append(line.text)
    candidates = {
        commit: _candidates(origins, edits, change, commit) for commit, change in changes.items()
    }
    occurrences = Counter(line_hash(line.text) for line in lines)
    chosen = []
    for commit, run in groupby(lines, key=lambda line: line.commit):
        chosen += _edits_of_run([line.text for line in run], candidates[commit], occurrences)
    return chosen


def _candidates(
    origins: Origins, edits: Sequence[StoredEdit], change: FileChange, commit: GitCommit | None
) -> _Candidates:
    now = time.time()
    period = Period(commit.authored, commit.committed) if commit else Period(now, now)

    def likelihood(edit: StoredEdit) -> float:
        """The last edit before the commit wrote what it holds, or else the first one after it."""
        return edit.time if edit.time <= period.end else -edit.time

    found = Matcher([change], period).chats(edits, origins.top_level)
    matches = [match for chat in found for match in chat.matches]
    candidates: _Candidates = {}
    for match in sorted(matches, key=lambda match: likelihood(match.edit)):
        for line in match.lines:
            candidates.setdefault(line.hash, []).insert(0, match.edit)
    return candidates


def _edits_of_run(
    texts: Sequence[str], candidates: _Candidates, occurrences: Counter[int]
) -> list[StoredEdit | None]:
    """Choose the edits of adjacent lines that have one commit.

    A line that is not short and is in the file once speaks for itself. The others follow those.
    """
    options = [candidates.get(line_hash(text), []) for text in texts]
    chosen = [edits[0] if edits else None for edits in options]
    distinctive = [
        index
        for index, text in enumerate(texts)
        if occurrences[line_hash(text)] == 1 and line_weight(text) >= _SHORT_LINE_WEIGHT
    ]
    if not distinctive:
        distinctive = [index for index, text in enumerate(texts) if not is_punctuation(text)]
    if not distinctive:
        return chosen
    bounds = [-1, *distinctive, len(texts)]
    for above, below in pairwise(bounds):
        neighbours = [chosen[index] for index in (above, below) if 0 <= index < len(texts)]
        for index in range(above + 1, below):
            chosen[index] = _edit_of_common_line(texts[index], options[index], neighbours)
    return chosen


def _edit_of_common_line(
    text: str, options: Sequence[StoredEdit], neighbours: Sequence[StoredEdit | None]
) -> StoredEdit | None:
    for neighbour in neighbours:
        if neighbour in options:
            return neighbour
    if is_punctuation(text):
        # An edit may reuse a brace that was there, which git still counts as new.
        return neighbours[0] if all(neighbours) else None
    if options and (any(neighbours) or line_weight(text) >= _LONG_LINE_WEIGHT):
        return options[0]
    return None


def _credit(origins: Origins, edit: BlockRef) -> BlamedLine:
    """What all the lines of one edit have in common."""
    info = origins.info(origins.top_level(edit.chat))
    credit = BlamedLine(0, "", None, info.id, origins.top_level_address(edit))
    credit.name, credit.title, credit.person = info.name, info.title, info.person
    if request := origins.request(edit):
        credit.request, credit.request_address = request_text(request), request.address
    if edit.chat != info.id:
        credit.sub_agent, credit.sub_agent_address = edit.chat, edit.address
    return credit
