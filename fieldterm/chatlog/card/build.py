"""Putting a card together."""

from itertools import pairwise

from fieldterm.chatlog.card.corrections import find_corrections
from fieldterm.chatlog.card.ending import find_ending
from fieldterm.chatlog.card.goal import find_goal
from fieldterm.chatlog.card.model import Card, ChangedFile, MadeCommit
from fieldterm.chatlog.card.open_items import find_open_items
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.cost import chat_cost
from fieldterm.chatlog.diffs import BlockWork, branch_work, file_diffs
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.text import iso_time, one_line
from fieldterm.chatlog.turns import Turn, split_turns
from fieldterm.chatlog.work.paths import is_near

_LONGEST_PAUSE_SECONDS = 30 * 60
_SUBJECT_CHARS = 200


def make_card(archive: Archive, chat: Chat, redactor: Redactor | None = None) -> Card:
    """Make the card of a chat's current branch. Give a redactor if it may leave the machine."""
    info = redactor.info(chat.info) if redactor else chat.info
    card = Card(
        chat=info.id, name=info.name, title=info.title, source=info.source, person=info.person
    )
    blocks = chat.branch()
    if redactor:
        # Every block is redacted, since a reply may repeat a secret that only a result gives away.
        blocks = [redactor.block(block) for block in blocks]
    turns = _turns(blocks, is_sub_agent=bool(info.parent))
    _add_conversation(card, turns, is_coding_chat=bool(info.folder))

    work = branch_work(archive, chat)
    for diff in file_diffs(work):
        last = diff.edits[-1]
        path = redactor.text(diff.path) if redactor else diff.path
        file = ChangedFile(path, diff.added, diff.removed, last.address, last.chat)
        (card.files if diff.in_repository else card.other_files).append(file)
    card.files.sort(key=lambda file: file.added + file.removed, reverse=True)
    card.commits = _commits(work, redactor)

    times = [node.time for node in chat.path_to(chat.head) if node.time]
    card.started = iso_time(min(times, default=info.created))
    card.seconds = _active_seconds(times)
    cost = chat_cost(archive, chat)
    card.cost, card.cost_is_partial = cost.total, cost.is_partial
    return card


def _turns(blocks: list[Block], *, is_sub_agent: bool) -> list[Turn]:
    """Split the branch into turns. A sub-agent's first request is the task that it was given."""
    if is_sub_agent and blocks and blocks[0].kind == "context":
        task = Block("user", blocks[0].text, address=blocks[0].address)
        blocks = [task, *blocks[1:]]
    return split_turns(blocks)


def _add_conversation(card: Card, turns: list[Turn], *, is_coding_chat: bool) -> None:
    card.turns = sum(1 for turn in turns if turn.request)
    if goal := find_goal(turns):
        request, card.goal = goal
        card.goal_address = request.address
    if ending := find_ending(turns, is_coding_chat=is_coding_chat):
        card.outcome, card.ending = ending.outcome, ending.text
        card.ending_address = ending.block.address
    card.corrections = find_corrections(turns)
    card.open = find_open_items(turns, ending)


def _commits(work: list[BlockWork], redactor: Redactor | None) -> list[MadeCommit]:
    """Return the commits in order. One that was amended gives way to its replacement."""
    commits: list[MadeCommit] = []
    last_branch = None
    for done in work:
        for commit in done.work.commits:
            if not is_near(commit.folder, done.chat.folder):
                continue  # It was made in a scratch repository.
            if commit.amended and commit.branch == last_branch:
                commits.pop()
            last_branch = commit.branch
            subject = redactor.text(commit.subject) if redactor else commit.subject
            subject = one_line(subject, _SUBJECT_CHARS)
            commits.append(MadeCommit(commit.hash, subject, done.address, done.chat.id))
    return commits


def _active_seconds(times: list[float]) -> int | None:
    gaps = [later - earlier for earlier, later in pairwise(sorted(times))]
    return round(sum(gap for gap in gaps if gap <= _LONGEST_PAUSE_SECONDS)) or None
