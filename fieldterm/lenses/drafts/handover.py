"""The `handover` draft: what the next agent needs to know of a chat, or of a thread of chats."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from fieldterm.chatlog.card.corrections import find_corrections
from fieldterm.chatlog.card.ending import Ending, find_ending, last_real_turn
from fieldterm.chatlog.card.gist import request_gist
from fieldterm.chatlog.card.goal import find_goal, plan_gist
from fieldterm.chatlog.card.model import OpenKind
from fieldterm.chatlog.card.open_items import find_open_items
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.dialogue import Dialogue, Plan, Questions
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.redaction import Redactor
from fieldterm.chatlog.sentence_kinds import refers_back
from fieldterm.chatlog.sentences import with_full_stop
from fieldterm.chatlog.sources.dialogue import DialogueFinder, awaits_person
from fieldterm.chatlog.sources.dialogue.interruptions import handed_over_plan
from fieldterm.chatlog.sources.work import work_of
from fieldterm.chatlog.turns import Turn, split_turns
from fieldterm.chatlog.work.paths import is_near, repository_path
from fieldterm.lenses.drafts import cues
from fieldterm.lenses.drafts.extracts import summarize_replies, summarize_request
from fieldterm.lenses.drafts.format import (
    as_code,
    cite_each,
    grounded_blocks,
    list_some,
    spell_count,
)
from fieldterm.lenses.drafts.replies import statements_in
from fieldterm.lenses.drafts.requests import chosen_options, closing_question, is_bare_answer
from fieldterm.lenses.drafts.statements import join_statements
from fieldterm.lenses.evidence import Evidence
from fieldterm.lenses.markup import LensBlock
from fieldterm.lenses.series import chats_in

_MAX_ITEMS = 6
_MAX_FILES = 8
_REQUEST_CHARS = 260
_RESULT_CHARS = 220
_REPORT_CHARS = 500
_MIN_WORDS = 4
_CHOICE = re.compile(
    r"(?:(?:ok|okay|yes|yeah|yep|sure|no|then)\b\W*)*"
    r"(?:let'?s|go with|i(?:'d| would)? (?:like|want|prefer)|option \w\b|[1-9]\b)",
    re.IGNORECASE,
)
_OPEN_LABELS: dict[OpenKind, str] = {
    "request": "Finish this request: ",
    "question": "The agent is waiting for an answer: ",
    "command": "",
    "todo": "To do: ",
    "remaining": "",
}


class _Item(NamedTuple):
    text: str
    cited: list[Block]
    weight: int = 0
    """Where a section has too many items, the heaviest and then the latest are kept."""


@dataclass(frozen=True, slots=True)
class _Member:
    """One chat. `turns` are redacted, and `chat` is not, since its work is read from it."""

    chat: Chat
    turns: list[Turn]
    ending: Ending | None


def draft_handover(chat: Chat) -> list[LensBlock]:
    """The chat must not be redacted yet, because redaction loses what its tools did."""
    redactor = Redactor()
    members = [_read_member(member, redactor) for member in chats_in(chat)]
    members = [member for member in members if member.ending]
    if not members:
        return []
    latest = max(reversed(members), key=lambda member: member.chat.info.updated)
    sections = {
        "Goal": _goals(members),
        "Decisions": _best(item for member in members for item in _decisions(member)),
        "Corrections": _best(item for member in members for item in _corrections(member)),
        "State": [*_ending(latest), *_work_done(members, redactor)],
        "Next steps": list(_next_steps(latest)),
    }
    told = {block.address for items in sections.values() for item in items for block in item.cited}
    last_turn = last_real_turn(latest.turns)
    if last_turn and (request := last_turn.request) and request.address not in told:
        text = _request_text(request) or request_gist(request.text)
        sections["State"].insert(0, _Item(f"The last request: {text}", [request]))
    return [block for title, items in sections.items() for block in _section(title, items)]


def _read_member(chat: Chat, redactor: Redactor) -> _Member:
    blocks = [redactor.block(block) for block in chat.branch()]
    if chat.info.parent and blocks and blocks[0].kind == "context":  # A sub-agent's task.
        blocks[0] = Block("user", blocks[0].text, address=blocks[0].address)
    turns = split_turns(blocks)
    return _Member(chat, turns, find_ending(turns, is_coding_chat=bool(chat.info.folder)))


def _section(title: str, items: Sequence[_Item]) -> Iterator[LensBlock]:
    """Each item is a block, so that it has its own citation. The first carries the heading."""
    heading = f"**{title}**\n"
    for item in items:
        yield LensBlock("summary", f"{heading}- {item.text}", cite_each(item.cited))
        heading = ""


def _best(items: Iterable[_Item]) -> list[_Item]:
    distinct = list({item.text: item for item in items}.values())
    ranked = sorted(range(len(distinct)), key=lambda index: (distinct[index].weight, index))
    return [distinct[index] for index in sorted(ranked[-_MAX_ITEMS:])]


def _grounded(parts: Iterable[str], block: Block) -> str:
    """Join the sentences, without any that a cut has left with half of a name or a number."""
    return "".join(joined.text for joined in grounded_blocks("summary", parts, [block], ()))


def _request_text(request: Block, max_chars: int = _REQUEST_CHARS) -> str:
    return _grounded(summarize_request(request.text, max_chars), request)


def _goals(members: Sequence[_Member]) -> list[_Item]:
    """The first chat's goal, and then what the largest of the later chats were for."""
    items: list[_Item] = []
    for member in members:
        if found := find_goal(member.turns):
            request, gist = found
            text = _request_text(request, _REQUEST_CHARS if items else _REPORT_CHARS) or gist
            items.append(_Item(f"Later: {text}" if items else text, [request], len(member.turns)))
    return [*items[:1], *_best(items[1:])]


def _decisions(member: _Member) -> Iterator[_Item]:
    """Approved plans, answered questions, the person's choices, and requests that led to edits."""
    corrections = {correction.address for correction in find_corrections(member.turns)}
    previous = None
    for turn in member.turns:
        if previous and turn.request and turn.request.address not in corrections:
            yield from _decided_by_request(turn, turn.request, previous)
        dialogues = DialogueFinder(turn.work)
        for index, block in enumerate(turn.work):
            if awaits_person(block):
                yield from _decided_in_dialogue(dialogues.at(index, index + 1), block)
        previous = turn


def _decided_in_dialogue(dialogue: Dialogue | None, block: Block) -> Iterator[_Item]:
    if isinstance(dialogue, Plan) and dialogue.verdict == "approved":
        yield _Item(f"Approved plan: {plan_gist(dialogue.markdown)}", [block], weight=3)
    elif isinstance(dialogue, Questions) and dialogue.verdict == "answered":
        for question in dialogue.questions:
            chosen = ", ".join(option.label for option in question.options if option.is_chosen)
            if answer := question.answer or chosen:
                text = f"{request_gist(question.text)} The person chose: {request_gist(answer)}"
                yield _Item(text, [block], weight=2)


def _decided_by_request(turn: Turn, request: Block, previous: Turn) -> Iterator[_Item]:
    if plan := handed_over_plan(turn.text):
        yield _Item(f"Approved plan: {plan_gist(plan)}", [request], weight=3)
        return
    is_choice = bool(_CHOICE.match(turn.text))
    if turn.arrival == "answer" or not (is_choice or _made_edits(turn)):
        return
    weight = 2 if is_choice and _made_edits(turn) else 1
    reply = _closing_reply(previous)
    if reply and (options := chosen_options(reply.text, turn.text)):
        yield _Item(f"The person chose: {options}", [reply, request], weight=2)
        return
    item = _exchange(turn, request, weight)
    if reply and is_bare_answer(turn.text) and (question := closing_question(reply.text)):
        yield _Item(f"The agent: {question}\n  {item.text}", [reply, *item.cited], weight)
    elif len(item.cited) > 1 or (is_choice and not is_bare_answer(turn.text)):
        yield item


def _corrections(member: _Member) -> Iterator[_Item]:
    """Remarks that changed nothing and only continue an argument would mislead the next agent."""
    addresses = {found.address for found in find_corrections(member.turns)}
    for turn in member.turns:
        if turn.request is None or turn.request.address not in addresses:
            continue
        is_question = "?" in turn.text
        item = _exchange(turn, turn.request, weight=1 if is_question else 2)
        says_enough = len(turn.text.split()) >= _MIN_WORDS and not refers_back(turn.text)
        if len(item.cited) > 1 or (says_enough and not is_question):
            yield item


def _exchange(turn: Turn, request: Block, weight: int) -> _Item:
    """The person's words and, if the agent then changed files, what it reported."""
    said = f"The person: {_request_text(request) or request_gist(turn.text)}"
    reply = _closing_reply(turn)
    if reply and _made_edits(turn) and (report := _report(reply, _RESULT_CHARS)):
        text = f"{said}\n  The agent: {report}"
        if not Evidence([request, reply]).ungrounded(text):  # As when a quotation was cut open.
            return _Item(text, [request, reply], weight)
    return _Item(said, [request], weight)


def _report(reply: Block, max_chars: int) -> str:
    return _grounded(summarize_replies([reply.text], max_chars), reply)


def _made_edits(turn: Turn) -> bool:
    return any(block.tool and block.tool.changed and not block.failed for block in turn.work)


def _closing_reply(turn: Turn) -> Block | None:
    responses = turn.responses
    return responses[-1] if responses and responses[-1].kind == "reply" else None


def _ending(member: _Member) -> Iterator[_Item]:
    ending = member.ending
    if ending is None:
        return
    replies = [block for turn in member.turns for block in turn.work if block.kind == "reply"]
    last_reply = replies[-1:]
    if ending.outcome != "replied":
        cited = last_reply if ending.outcome == "unanswered" else []
        yield _Item(ending.text, [*cited, ending.block])
        return
    report = _report(ending.block, _REPORT_CHARS) if ending.block.kind == "reply" else ""
    if report:
        yield _Item(f"The agent's last report: {report}", [ending.block])
    else:
        yield _Item(f"The agent's last words: {ending.text}", [*last_reply, ending.block])


def _work_done(members: Sequence[_Member], redactor: Redactor) -> Iterator[_Item]:
    last_edits: dict[str, Block] = {}
    commits: list[_Item] = []
    is_edited_since_commit = False
    for member in members:
        info = member.chat.info
        for block in member.chat.branch():
            work = work_of(block)
            for edit in work.edits:
                path = repository_path(edit.path, info.folder, [info.root])
                if path and not (block.failed or edit.is_box):
                    name = as_code(redactor.text(path), 200)
                    last_edits.pop(name, None)
                    last_edits[name] = block
                    is_edited_since_commit = True
            for commit in work.commits:
                if is_near(commit.folder, info.folder):
                    subject = request_gist(redactor.text(commit.subject))
                    words = ["Committed", commit.hash and as_code(commit.hash), subject]
                    commits.append(_Item(with_full_stop(" ".join(filter(None, words))), [block]))
                    is_edited_since_commit = False
    if len(commits) > _MAX_ITEMS:
        earlier = commits[: 1 - _MAX_ITEMS]
        cited = [block for item in earlier for block in item.cited]
        yield _Item(f"Made {spell_count(len(earlier), 'earlier commit')}.", cited)
        commits = commits[1 - _MAX_ITEMS :]
    yield from commits
    if last_edits:
        names = list(reversed(last_edits))
        text = f"Changed {list_some(names, _MAX_FILES)}."
        if is_edited_since_commit:
            text += " The log shows no commit after the last edit."
        yield _Item(text, [last_edits[name] for name in names[:_MAX_FILES]])


def _suggestion(reply: Block) -> str:
    """What a question such as "Shall I do that?" is about."""
    statements = statements_in(reply.text, did_work=False)
    suggestions = [statement for statement in statements if statement.is_suggestion]
    return _grounded(join_statements(suggestions[-2:]), reply)


def _next_steps(member: _Member) -> Iterator[_Item]:
    ending = member.ending
    if ending is None:
        return
    open_items = find_open_items(member.turns, ending)
    for (kind, address), group in groupby(open_items, lambda item: (item.kind, item.address)):
        block = member.chat.block(address)
        texts = [item.text for item in group]
        if kind == "todo":
            texts = [list_some(texts, _MAX_ITEMS, separator="; ")]
        elif kind == "question" and ending.block.kind == "reply" and cues.VAGUE.search(texts[0]):
            texts[0] = f"{_suggestion(ending.block)} {texts[0]}".lstrip()
        for text in texts:
            yield _Item(_OPEN_LABELS[kind] + text, [block])
    if ending.outcome == "planned":
        yield _Item("The plan was not carried out in this chat.", [ending.block])
    elif not open_items:
        yield _Item("The chat names none, so ask the person.", [ending.block])
