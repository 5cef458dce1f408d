"""The storyline: for each episode, what was asked, the steps taken and what came of it."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from fieldterm.chatlog.addresses import node_of
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.rounds import calls_in
from fieldterm.chatlog.text import one_line
from fieldterm.lenses.drafts.episodes import fitted_episodes, tell_member
from fieldterm.lenses.drafts.extracts import what_was_asked, what_was_said
from fieldterm.lenses.drafts.format import (
    code,
    compose,
    error_line,
    in_words,
    length_of,
    mention,
    some_of,
    span,
)
from fieldterm.lenses.drafts.sentences import closed
from fieldterm.lenses.drafts.turns import Turn, is_action, is_prose, turns_of
from fieldterm.lenses.markup import LensBlock

COMPRESSION = 8.2
LONG_CHAT = 4_000
"""In characters. A shorter chat cannot be told that briefly, and need not be."""
_LEAST_ROOM, _MOST_ROOM = 72, 640
_STEP_SIZE, _STEP_ACTIONS, _MOST_STEPS = 3_000, 3, 8
_SUMMARIES_IN_A_STEP = 4
_MOST_REPLIES = 40
_FILE = re.compile(r"[^\s*]*\w\.\w+")


@dataclass(frozen=True, slots=True)
class _Stretch:
    """What one block of the lens will stand for."""

    turn: Turn
    blocks: list[Block]
    is_request: bool = False
    is_outcome: bool = False

    @property
    def weight(self) -> float:
        """Its claim on the room. Words earn more of it than tool output does."""
        words = sum(block.size for block in self.blocks if not is_action(block))
        return math.sqrt(words) * (1.5 if self.is_request or self.is_outcome else 1) + 6


def draft_storyline(chat: Chat) -> list[LensBlock]:
    turns = turns_of(chat)
    if len(chat.nodes) > 1 and all(node.startswith("lens:") for node in chat.nodes):
        members = groupby(turns, lambda turn: node_of((turn.requests or turn.work)[0].address))
        return [block for _, member in members for block in tell_member(list(member))]
    size = sum(turn.size for turn in turns)
    budget = size / COMPRESSION if size >= LONG_CHAT else min(size, LONG_CHAT) / 2
    stretches = [stretch for turn in turns for stretch in _stretches(turn)]
    if size >= LONG_CHAT and len(stretches) * _LEAST_ROOM > budget:
        return fitted_episodes(turns, budget)
    weights = [stretch.weight for stretch in stretches]
    scale = min(1.3 * budget / (sum(weights) or 1), 12)
    while True:
        rooms = [int(min(max(scale * weight, _LEAST_ROOM), _MOST_ROOM)) for weight in weights]
        told = [_tell(stretch, room) for stretch, room in zip(stretches, rooms, strict=True)]
        blocks = [block for each in told for block in each]
        if length_of(blocks) <= budget:
            return _mended(stretches, told, budget - length_of(blocks))
        if max(rooms) == _LEAST_ROOM:
            return fitted_episodes(turns, budget) if size >= LONG_CHAT else blocks
        scale *= min(0.93, budget / length_of(blocks))


def _mended(
    stretches: Sequence[_Stretch], told: Sequence[list[LensBlock]], spare: float
) -> list[LensBlock]:
    """Spend what is left of the budget on finishing sentences that were cut, last first."""
    for stretch, blocks in reversed(list(zip(stretches, told, strict=True))):
        if blocks and "…" in blocks[0].text:
            longer = _tell(stretch, length_of(blocks))
            cost = length_of(longer) - length_of(blocks)
            if longer and "…" not in longer[0].text and cost <= spare:
                blocks[:], spare = longer, spare - cost
    return [block for blocks in told for block in blocks]


def _stretches(turn: Turn) -> Iterator[_Stretch]:
    if turn.asked:
        yield _Stretch(turn, turn.requests, is_request=True)
    steps = _steps(turn.work)
    for step in steps:
        yield _Stretch(turn, step, is_outcome=step is steps[-1])


def _steps(work: Sequence[Block]) -> list[list[Block]]:
    """Cut where the agent speaks again, once enough has been done to be worth telling."""
    enough = max(_STEP_SIZE, sum(min(block.size, _STEP_SIZE) for block in work) / _MOST_STEPS)
    steps: list[list[Block]] = []
    size = actions = summaries = 0
    for block in work:
        full = (size >= enough and actions >= _STEP_ACTIONS) or summaries >= _SUMMARIES_IN_A_STEP
        closing = block is work[-1] and actions >= _STEP_ACTIONS and block.size > 300
        if not steps or (is_prose(block) and (full or closing)):
            steps.append([])
            size = actions = summaries = 0
        steps[-1].append(block)
        size += min(block.size, _STEP_SIZE)
        actions += is_action(block)
        summaries += block.kind == "summary"
    return steps


def _tell(stretch: _Stretch, room: int) -> list[LensBlock]:
    blocks, asked = stretch.blocks, stretch.turn.asked
    if stretch.is_request:
        role = "you" if blocks[0].kind == "user" else "summary"
        return compose(role, what_was_asked(asked, room) or [code(asked)], blocks, span(blocks))
    deeds = _deeds(blocks, with_reading=room > 2 * _LEAST_ROOM)
    replies = list(filter(is_prose, blocks))
    # Only a few sentences will fit, so an even sample of a great many replies is enough.
    prose = [reply.text for reply in replies[:: -1 - len(replies) // _MOST_REPLIES][::-1]]
    room = max(room - len(deeds) // 2, _LEAST_ROOM)
    said = what_was_said(prose, room, asked, concluding=stretch.is_outcome and is_prose(blocks[-1]))
    if blocks[-1].kind == "failure":
        deeds = f"{deeds} Ended in a failure: {error_line(blocks[-1], max(room, 160))}".strip()
    elif not (said or deeds):
        deeds = _without_words(blocks)
    role = "summary" if any(block.kind == "summary" for block in blocks) else "ai"
    parts = [*(map(closed, said) if deeds else said), deeds]
    return compose(role, parts, blocks, span(blocks))


def _deeds(blocks: Sequence[Block], *, with_reading: bool) -> str:
    """What the tools did that narration tends to leave out."""
    tools = [block.tool for block in blocks if block.tool]
    done = [tool for tool in tools if not tool.failed]
    deeds = []
    if tasks := [one_line(t.gist, 60) for t in done if t.family == "agents" and t.gist]:
        deeds.append(f"delegated: {some_of(tasks, between=' / ')}")
    if files := [name for block in blocks for name in _changed_by(block)]:
        deeds.append(f"changed {some_of(files)}")
    if lookups := sum(tool.family == "web" for tool in done):
        deeds.append(in_words(lookups, "web lookup"))
    paths = [t.gist for t in done if t.family == "reading" and _FILE.fullmatch(t.gist)]
    if paths and with_reading and not deeds:
        deeds.append(f"read {some_of(code(_file_name(path)) for path in paths)}")
    if failed := [code(call.name) for call in calls_in(blocks) if call.failed]:
        deeds.append(f"{some_of(failed, 2)} failed")
    return f"({'; '.join(deeds)})" if deeds else ""


def _changed_by(block: Block) -> Iterator[str]:
    paths = block.tool.changed if block.tool and not block.tool.failed else ()
    return filter(None, (mention(_file_name(path), block) for path in paths))


def _file_name(path: str) -> str:
    return re.split(r"[/\\]", path)[-1] or path


def _without_words(blocks: Sequence[Block]) -> str:
    if calls := calls_in(blocks):
        return f"(used {some_of(code(call.name) for call in calls)})"
    if any(block.images for block in blocks):
        return "(a picture)"
    return "(code or a table)" if any(map(is_prose, blocks)) else code(blocks[-1].text)
