"""Weaker evidence, for a commit whose lines no chat's edits account for.

It only counts for a chat that was at work in the same repository within an hour of the commit.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from fieldterm.chatlog.attribution.git import FileChange, GitCommit, Repository
from fieldterm.chatlog.attribution.matching import HOUR, line_weight, may_be_edit_of
from fieldterm.chatlog.attribution.model import Evidence
from fieldterm.chatlog.attribution.origins import BlockRef, Origins
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sources.work import work_of
from fieldterm.chatlog.store.errors import DamagedArchiveError
from fieldterm.chatlog.store.queries import ChatFilter, NameFilter
from fieldterm.chatlog.store.work_records import StoredEdit, line_hash
from fieldterm.chatlog.tool_text import split_tool_text

_WINDOW = HOUR
_MAX_HASHES_CHECKED = 200
_MIN_SHARED_WEIGHT = 0.75
# The group of each pattern holds the arguments of a shell command that may be files it writes.
_WRITING_COMMANDS = (
    re.compile(r"""\b(?:sed|perl) +(?:-\w+ +)*-\w*i((?:'[^']*'|"[^"]*"|[^|;&\n])*)"""),
    re.compile(r"(?:\b(?:mv|rm|tee|touch|patch)|fmt -w| --write| --fix) ([^|;&\n]*)"),
    re.compile(r"\bcp [^|;&\n]* ([^\s|;&]+)"),
    re.compile(r"(?<![-=<])>>? *([^\s|;&]+)"),
)
_PATH = re.compile(r"(?:\./)?([\w./@+-]*\w)")
_REPORTED_CHANGE = re.compile(r"\b(?:creat|modifi|updat|edit|add|remov|delet|renam)ed\b", re.I)

Clue = tuple[BlockRef, set[str]]
"""A block, and the paths of the commit's files that it has to do with."""


class IndirectEvidence:
    def __init__(
        self,
        origins: Origins,
        repository: Repository,
        commit: GitCommit,
        files: Sequence[FileChange],
    ) -> None:
        self._origins = origins
        self._store = origins.archive.store
        self._repository = repository
        self._commit = commit
        self._files = files
        self._project_works_here = cache(self._project_saw_a_commit)
        self._earlier_lines = cache(self._lines_before_commit)

    def strongest(self) -> tuple[Evidence, list[Clue]] | None:
        """The clues of the strongest kind of which there are any."""
        active = ChatFilter(
            updated_after=self._commit.authored - _WINDOW,
            created_before=self._commit.authored + _WINDOW,
        )
        chats = list(filter(self._works_here, self._store.chats.ids_matching(active)))
        edits = self._origins.without_copies(
            edit
            for chat_id in chats
            for edit in self._store.work.edits_of_chat(chat_id)
            if abs(edit.time - self._commit.authored) <= _WINDOW
        )
        if clues := list(self._edits_to_its_files(edits)):
            return "files", clues
        if clues := [clue for chat_id in chats for clue in self._calls_naming_its_files(chat_id)]:
            return "command", clues
        if clues := list(self._edits_with_its_lines(edits)):
            return "other_file", clues
        return None

    def _works_here(self, chat_id: str) -> bool:
        """Whether a chat belongs to this repository. Many repositories have a `README.md`."""
        info = self._origins.info(chat_id)
        if info.folder and Path(info.folder).is_relative_to(self._repository.root):
            return True
        return bool(info.project) and self._project_works_here(info.project)

    def _project_saw_a_commit(self, project: str) -> bool:
        members = ChatFilter(projects=NameFilter([project]))
        by_chat = self._store.work.evidence("commit", self._store.chats.ids_matching(members))
        hashes = sorted({commit for commits in by_chat.values() for commit in commits})
        return bool(self._repository.known_commits(hashes[:_MAX_HASHES_CHECKED]))

    def _edits_to_its_files(self, edits: Sequence[StoredEdit]) -> Iterator[Clue]:
        for edit in edits:
            paths = {
                file.path
                for file in self._files
                if _is_edit_of(edit, file.path) and not self._was_committed(edit, file)
            }
            if paths:
                yield BlockRef(edit.chat, edit.address, edit.time), paths

    def _was_committed(self, edit: StoredEdit, file: FileChange) -> bool:
        """Whether an earlier commit already had the edit, which then is no part of this one."""
        earlier = self._earlier_lines(file.old_path)
        if edit.added:
            return earlier.issuperset(edit.added)
        return not earlier.issuperset(edit.removed)

    def _lines_before_commit(self, path: str) -> set[int]:
        return set(map(line_hash, self._repository.content(f"{self._commit.hash}^", path)))

    def _calls_naming_its_files(self, chat_id: str) -> Iterator[Clue]:
        for node in self._origins.load(chat_id).nodes.values():
            if not 0 <= self._commit.authored - node.time <= _WINDOW:
                continue
            for block in node.blocks:
                try:
                    words = _PATH.findall("\n".join(self._mentions_of_writing(block)))
                except DamagedArchiveError:  # A tool's text is unpacked only now.
                    if not self._store.is_shared:
                        raise
                    continue
                paths = {file.path for file in self._files if _is_named(file, words)}
                if paths:
                    yield BlockRef(chat_id, block.address, node.time), paths

    def _mentions_of_writing(self, block: Block) -> list[str]:
        """The parts of a shell command, or of a sub-agent's report, that may name changed files."""
        if block.tool is None or block.failed:
            return []
        if block.tool.family == "agents":
            if block.tool.child and self._origins.archive.get(block.tool.child):
                return []  # Its own edits say what it did.
            report = split_tool_text(block)[1]
            return [line for line in report.splitlines() if _REPORTED_CHANGE.search(line)]
        script = "\n".join(command.text for command in work_of(block).commands)
        return [arguments for pattern in _WRITING_COMMANDS for arguments in pattern.findall(script)]

    def _edits_with_its_lines(self, edits: Sequence[StoredEdit]) -> Iterator[Clue]:
        """The person may have moved a chat's lines, or renamed its file, before committing."""
        for file in self._files:
            weights = {line_hash(text): line_weight(text) for text in file.added}
            for edit in edits:
                if may_be_edit_of(edit, file.path):
                    continue
                if sum(weights[line] for line in weights.keys() & edit.added) >= _MIN_SHARED_WEIGHT:
                    yield BlockRef(edit.chat, edit.address, edit.time), {file.path}


def _is_edit_of(edit: StoredEdit, path: str) -> bool:
    """Stricter than `may_be_edit_of`, as no lines confirm it: `docs/a.md` is not `a.md`."""
    is_deeper = edit.path != edit.full_path and len(edit.path) > len(path)
    return may_be_edit_of(edit, path) and not is_deeper


def _is_named(file: FileChange, words: Sequence[str]) -> bool:
    """Whether a word is the file's path, as seen from any folder above it."""
    return any(
        word.endswith(f"/{path}") or f"/{path}".endswith(f"/{word}")
        for path in {file.path, file.old_path}
        for word in words
    )
