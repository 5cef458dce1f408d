"""Finding the chats that made a commit. Only its subject is read, never the rest of its message."""

from collections.abc import Sequence
from functools import partial

from fieldterm.chatlog.attribution.git import FileChange, GitCommit, Repository
from fieldterm.chatlog.attribution.matching import (
    HOUR,
    ChatMatch,
    Matcher,
    Period,
    changed_lines,
)
from fieldterm.chatlog.attribution.model import Contribution, Evidence, Why
from fieldterm.chatlog.attribution.origins import BlockRef, Origins, request_text
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.work_records import file_name

# A call's time is when the model made it, which is before the person approved it and hooks ran.
_COMMIT_DELAY = HOUR / 4
_CLOCK_ERROR = 60


def why(archive: Archive, repository: Repository, revision: str) -> Why:
    """Name the chats that made a commit, likeliest first, or none if nothing shows that one did."""
    commit = repository.commit(revision)
    files = repository.changes(commit)
    origins = Origins(archive)
    with archive.store.snapshot():
        chats = _from_direct_evidence(origins, commit, files)
        if files and not chats:
            chats = _from_indirect_evidence(origins, repository, commit, files)
    lines = sum(len(file.added) + len(file.removed) for file in files)
    return Why(
        commit.hash, commit.subject, commit.authored, lines, chats, repository.is_merge(commit)
    )


def _from_direct_evidence(
    origins: Origins, commit: GitCommit, files: Sequence[FileChange]
) -> list[Contribution]:
    """The chats that wrote the commit's lines, and then one that only committed them."""
    names = {file_name(path) for file in files for path in (file.path, file.old_path)}
    edits = origins.without_copies(origins.archive.store.work.edits_named(names))
    matcher = Matcher(files, Period(commit.authored, commit.committed))
    committing_calls = _committing_calls(origins, commit)
    all_lines = [line for line, _ in changed_lines(files)]
    chats = []
    for found in matcher.chats(edits, origins.top_level):
        calls = committing_calls.pop(found.chat, [])
        evidence: Evidence = "commit" if calls else "lines"
        lines = sum(line in found.lines for line in all_lines)
        chats.append(
            _contribution(origins, evidence, _telling_edits(matcher, found) + calls, lines)
        )
    return chats + [_contribution(origins, "commit", calls) for calls in committing_calls.values()]


def _committing_calls(origins: Origins, commit: GitCommit) -> dict[str, list[BlockRef]]:
    """The calls that made the commit, by top-level chat. A rebase keeps its subject and date."""
    work = origins.archive.store.work
    origins.archive.store.prefetch([partial(work.commits_with_hash, commit.hash)])
    at_that_time = work.commits_between(
        commit.authored - _COMMIT_DELAY, commit.authored + _CLOCK_ERROR
    )
    made = work.commits_with_hash(commit.hash) or [
        stored for stored in at_that_time if stored.subject and stored.subject == commit.subject
    ]
    calls: dict[str, list[BlockRef]] = {}
    for stored in origins.without_copies(made):
        call = BlockRef(stored.chat, stored.address, stored.time)
        calls.setdefault(origins.top_level(stored.chat), []).append(call)
    return calls


def _telling_edits(matcher: Matcher, found: ChatMatch) -> list[BlockRef]:
    """A chat's edits, most telling first, without those that only repeat another's common lines."""
    unexplained = set(found.lines)
    blocks: list[BlockRef] = []
    for match in sorted(found.matches, key=lambda match: -matcher.score([match], found.lines)):
        if match.is_kept or matcher.has_words(match.lines & unexplained) or not blocks:
            blocks.append(BlockRef(match.edit.chat, match.edit.address, match.edit.time))
            unexplained -= match.lines
    return blocks


def _from_indirect_evidence(
    origins: Origins, repository: Repository, commit: GitCommit, files: Sequence[FileChange]
) -> list[Contribution]:
    """The chats with the weaker evidence, first those with more of the files, then the closer."""
    # Imported late, since it needs the readers and most commits do not get this far.
    from fieldterm.chatlog.attribution.indirect import IndirectEvidence

    strongest = IndirectEvidence(origins, repository, commit, files).strongest()
    if strongest is None:
        return []
    evidence, clues = strongest
    blocks: dict[str, list[BlockRef]] = {}
    paths: dict[str, set[str]] = {}
    for block, its_paths in sorted(clues, key=lambda clue: abs(clue[0].time - commit.authored)):
        chat_id = origins.top_level(block.chat)
        blocks.setdefault(chat_id, []).append(block)
        paths.setdefault(chat_id, set()).update(its_paths)
    ranked = sorted(blocks, key=lambda chat_id: -len(paths[chat_id]))
    return [_contribution(origins, evidence, blocks[chat_id]) for chat_id in ranked]


def _contribution(
    origins: Origins, evidence: Evidence, blocks: Sequence[BlockRef], lines: int = 0
) -> Contribution:
    """Describe the part of one top-level chat, given its blocks with the most telling first."""
    info = origins.info(origins.top_level(blocks[0].chat))
    request = origins.request(blocks[0])
    in_order = sorted(dict.fromkeys(blocks), key=lambda block: block.time)
    sub_agents: dict[str, list[str]] = {}
    for block in in_order:
        if block.chat != info.id:
            sub_agents.setdefault(block.chat, []).append(block.address)
    return Contribution(
        chat=info.id,
        name=info.name,
        title=info.title,
        evidence=evidence,
        lines=lines,
        addresses=list(dict.fromkeys(map(origins.top_level_address, in_order))),
        request=request_text(request) if request else None,
        request_address=request.address if request else None,
        sub_agents=sub_agents,
        person=info.person,
    )
