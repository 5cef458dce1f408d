"""The `storyline` draft: for each turn, the request, the steps taken and the outcome."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from fieldterm.chatlog.addresses import node_of
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.rounds import calls_in
from fieldterm.chatlog.sentences import with_full_stop
from fieldterm.chatlog.text import one_line
from fieldterm.lenses.drafts.episodes import draft_episodes, summarize_member
from fieldterm.lenses.drafts.extracts import summarize_replies, summarize_request
from fieldterm.lenses.drafts.format import (
    as_code,
    cite_range,
    error_line,
    grounded_blocks,
    grounded_name,
    list_some,
    spell_count,
    total_length,
)
from fieldterm.lenses.drafts.turns import Turn, is_action, is_prose, turns_of
from fieldterm.lenses.markup import LensBlock

COMPRESSION = 8.2
"""How many times shorter than a long chat its storyline is."""
LONG_CHAT = 4_000
"""The characters from which a chat is long. A shorter one is only halved."""
_MIN_BLOCK_CHARS = 72
_MAX_BLOCK_CHARS = 640
_MIN_STEP_CHARS = 3_000
_MIN_STEP_ACTIONS = 3
_MAX_STEP_SUMMARIES = 4
_MAX_STEPS = 8
_MAX_REPLIES = 40
_FILE = re.compile(r"[^\s*]*\w\.\w+")


@dataclass(frozen=True, slots=True)
class _Section:
    """The part of a turn that one lens block covers: the request, or one step of the work."""

    turn: Turn
    blocks: list[Block]
    is_request: bool = False
    is_outcome: bool = False

    @property
    def weight(self) -> float:
        """Its share of the lens's length. Prose counts towards it, and tool output does not."""
        weight = math.sqrt(sum(block.size for block in self.blocks if not is_action(block)))
        if self.is_request or self.is_outcome:
            weight *= 1.5
        return weight + 6


def draft_storyline(chat: Chat) -> list[LensBlock]:
    turns = turns_of(chat)
    is_series_of_lenses = len(chat.nodes) > 1 and all(
        node_id.startswith("lens:") for node_id in chat.nodes
    )
    if is_series_of_lenses:
        members = groupby(turns, lambda turn: node_of(turn.blocks[0].address))
        return [block for _, member in members for block in summarize_member(list(member))]

    size = sum(turn.size for turn in turns)
    is_long = size >= LONG_CHAT
    budget = size / COMPRESSION if is_long else size / 2
    sections = [section for turn in turns for section in _sections_of(turn)]
    if is_long and len(sections) * _MIN_BLOCK_CHARS > budget:
        return draft_episodes(turns, budget)

    # Start with generous limits, and shrink them until the draft fits its budget.
    weights = [section.weight for section in sections]
    scale = min(1.3 * budget / (sum(weights) or 1), 12)
    while True:
        limits = [_block_limit(scale * weight) for weight in weights]
        summaries = list(map(_summarize_section, sections, limits))
        blocks = [block for summary in summaries for block in summary]
        length = total_length(blocks)
        if length <= budget:
            return _finish_cut_sentences(sections, summaries, budget - length)
        if max(limits) == _MIN_BLOCK_CHARS:
            return draft_episodes(turns, budget) if is_long else blocks
        scale *= min(0.93, budget / length)


def _block_limit(chars: float) -> int:
    return int(min(max(chars, _MIN_BLOCK_CHARS), _MAX_BLOCK_CHARS))


def _finish_cut_sentences(
    sections: Sequence[_Section], summaries: list[list[LensBlock]], spare_chars: float
) -> list[LensBlock]:
    """Spend the rest of the budget on sentences that were cut short, starting from the end."""
    for index in reversed(range(len(sections))):
        summary = summaries[index]
        if summary and "…" in summary[0].text:
            longer = _summarize_section(sections[index], total_length(summary))
            cost = total_length(longer) - total_length(summary)
            if longer and "…" not in longer[0].text and cost <= spare_chars:
                summaries[index] = longer
                spare_chars -= cost
    return [block for summary in summaries for block in summary]


def _sections_of(turn: Turn) -> Iterator[_Section]:
    if turn.request_text:
        yield _Section(turn, turn.requests, is_request=True)
    steps = _split_into_steps(turn.work)
    for step in steps:
        yield _Section(turn, step, is_outcome=step is steps[-1])


def _split_into_steps(work: Sequence[Block]) -> list[list[Block]]:
    """Start a new step where the agent speaks again, once the step before has done enough."""
    total_size = sum(min(block.size, _MIN_STEP_CHARS) for block in work)
    step_size = max(_MIN_STEP_CHARS, total_size / _MAX_STEPS)
    steps: list[list[Block]] = []
    size = actions = summaries = 0
    for block in work:
        has_enough_actions = actions >= _MIN_STEP_ACTIONS
        is_full = (size >= step_size and has_enough_actions) or summaries >= _MAX_STEP_SUMMARIES
        is_final_report = block is work[-1] and has_enough_actions and block.size > 300
        if not steps or (is_prose(block) and (is_full or is_final_report)):
            steps.append([])
            size = actions = summaries = 0
        steps[-1].append(block)
        size += min(block.size, _MIN_STEP_CHARS)
        if is_action(block):
            actions += 1
        elif block.kind == "summary":
            summaries += 1
    return steps


def _summarize_section(section: _Section, max_chars: int) -> list[LensBlock]:
    blocks = section.blocks
    if section.is_request:
        role = "you" if blocks[0].kind == "user" else "summary"
        request = section.turn.request_text
        parts = summarize_request(request, max_chars) or [as_code(request)]
    else:
        role = "summary" if any(block.kind == "summary" for block in blocks) else "ai"
        parts = _summarize_step(section, max_chars)
    return grounded_blocks(role, parts, blocks, cite_range(blocks))


def _summarize_step(step: _Section, max_chars: int) -> list[str]:
    """Return the step's best sentences, followed by a note of what its tools did."""
    blocks = step.blocks
    note = _describe_actions(blocks, include_reads=max_chars > 2 * _MIN_BLOCK_CHARS)
    max_chars = max(max_chars - len(note) // 2, _MIN_BLOCK_CHARS)
    is_conclusion = step.is_outcome and is_prose(blocks[-1])
    sentences = summarize_replies(
        _sample_replies(blocks), max_chars, step.turn.request_text, is_conclusion=is_conclusion
    )
    if blocks[-1].kind == "failure":
        error = error_line(blocks[-1], max(max_chars, 160))
        note = f"{note} Ended in a failure: {error}".strip()
    elif not (sentences or note):
        note = _describe_wordless_step(blocks)
    if not note:
        return sentences
    return [*map(with_full_stop, sentences), note]


def _sample_replies(blocks: Sequence[Block]) -> list[str]:
    """Return evenly spaced replies, ending with the last. Only a few sentences will fit anyway."""
    replies = [block for block in blocks if is_prose(block)]
    stride = 1 + len(replies) // _MAX_REPLIES
    return [reply.text for reply in reversed(replies[::-stride])]


def _describe_actions(blocks: Sequence[Block], *, include_reads: bool) -> str:
    """Say in parentheses what the tools did, which replies tend to leave out."""
    succeeded = [block.tool for block in blocks if block.tool and not block.tool.failed]
    phrases = []
    tasks = [one_line(tool.gist, 60) for tool in succeeded if tool.family == "agents" and tool.gist]
    if tasks:
        phrases.append(f"delegated: {list_some(tasks, separator=' / ')}")
    changed = [name for block in blocks for name in _changed_files(block)]
    if changed:
        phrases.append(f"changed {list_some(changed)}")
    lookups = [tool for tool in succeeded if tool.family == "web"]
    if lookups:
        phrases.append(spell_count(len(lookups), "web lookup"))
    read = [
        as_code(_file_name(tool.gist))
        for tool in succeeded
        if tool.family == "reading" and _FILE.fullmatch(tool.gist)
    ]
    if read and include_reads and not phrases:
        phrases.append(f"read {list_some(read)}")
    failed = [as_code(call.name) for call in calls_in(blocks) if call.failed]
    if failed:
        phrases.append(f"{list_some(failed, 2)} failed")
    return f"({'; '.join(phrases)})" if phrases else ""


def _changed_files(block: Block) -> list[str]:
    if block.tool is None or block.tool.failed:
        return []
    names = [grounded_name(_file_name(path), block) for path in block.tool.changed]
    return [name for name in names if name]


def _file_name(path: str) -> str:
    return re.split(r"[/\\]", path)[-1] or path


def _describe_wordless_step(blocks: Sequence[Block]) -> str:
    if calls := calls_in(blocks):
        return f"(used {list_some(as_code(call.name) for call in calls)})"
    if any(block.images for block in blocks):
        return "(a picture)"
    if any(map(is_prose, blocks)):
        return "(code or a table)"
    return as_code(blocks[-1].text)
