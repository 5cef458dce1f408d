"""The changes: each file that was touched, how often, and what was said about it."""

import re
from dataclasses import dataclass, field

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.rounds import calls_in
from fieldterm.chatlog.tool_text import split_tool_text
from fieldterm.lenses.details import details_in
from fieldterm.lenses.drafts.extracts import what_was_asked, what_was_meant
from fieldterm.lenses.drafts.format import code, compose, each, mention, times
from fieldterm.lenses.drafts.sentences import closed, sentences_in, shortened
from fieldterm.lenses.drafts.turns import is_prose, turns_of
from fieldterm.lenses.markup import LensBlock

_CHANGING_COMMAND = re.compile(
    r"(?:^|&& |; )((?:git (?:-C \S+ )?(?:commit|merge|rebase|revert|apply|mv|rm)|mv|rm|cp|sed -i) "
    r"(?:(?! \d?>)[^\n;&|])*)"
)
_GIT_FOLDER = re.compile(r"git -C \S+")
_TELLS_OF_CHANGE = re.compile(
    r"\b(?:changed|edited|added|created|wrote|updated|removed|deleted|renamed)\b", re.IGNORECASE
)
_ROOM, _MOST_REASONS = 150, 3


@dataclass(slots=True)
class _History:
    cited: list[Block] = field(default_factory=list)
    edits: int = 0
    reasons: dict[str, str] = field(default_factory=dict)
    """By the address of the block that gave each."""


def draft_changes(chat: Chat) -> list[LensBlock]:
    histories: dict[str, _History] = {}
    blocks = []
    for turn in turns_of(chat):
        why = turn.requests[0] if turn.asked else None
        for block in turn.work:
            if is_prose(block):
                why = block
                if block.address.startswith("lens:"):
                    blocks += compose("summary", _changes_told(block), [block], each([block]))
            for subject in _subjects(block, chat.info.folder):
                history = histories.setdefault(subject, _History())
                if why and why.address not in history.reasons:
                    _add_reason(history, why, turn.asked)
                history.cited.append(block)
                history.edits += 1
    for subject, history in histories.items():
        count = f" {times(history.edits)}" if history.edits > 1 else ""
        parts = [f"{subject}{count}.", *dict.fromkeys(history.reasons.values())]
        blocks += compose("summary", parts, history.cited, each(history.cited))
    return blocks


def _subjects(block: Block, folder: str) -> list[str]:
    """How to name each thing that the block changed."""
    tool = block.tool
    if tool is None or (tool.failed and not tool.calls):
        return []
    inside = f"{folder.rstrip('/')}/" if folder else ""
    if named := [
        name for path in tool.changed if (name := mention(path.removeprefix(inside), block))
    ]:
        return [f"Changed {name}" for name in named]
    if edits := [c for c in calls_in([block]) if c.family == "editing" and not c.failed]:
        return [f"Edited with {code(call.name)}" for call in edits]
    command = split_tool_text(block)[0].get("command") if tool.family == "computing" else None
    found = _CHANGING_COMMAND.findall(command) if isinstance(command, str) else []
    return [f"Ran {code(_GIT_FOLDER.sub('git …', line), 160)}" for line in found]


def _add_reason(history: _History, why: Block, asked: str) -> None:
    if len(history.reasons) < _MOST_REASONS:
        said = what_was_meant(why.text, _ROOM) if is_prose(why) else what_was_asked(asked, _ROOM)
        history.reasons[why.address] = " ".join(map(closed, said))
        history.cited.append(why)


def _changes_told(block: Block) -> list[str]:
    """A lens has no tool calls, only words about them."""
    return [
        closed(shortened(sentence.text, 2 * _ROOM))
        for sentence in sentences_in(block.text)
        if _TELLS_OF_CHANGE.search(sentence.text)
        and any(detail.kind in ("path", "code") for detail in details_in(sentence.text))
    ]
