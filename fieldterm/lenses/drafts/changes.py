"""The `changes` draft: each file that was changed, how often, and the reasons given."""

import re
from dataclasses import dataclass, field

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.rounds import calls_in
from fieldterm.chatlog.sentences import sentences_in, shorten, with_full_stop
from fieldterm.chatlog.tool_text import split_tool_text
from fieldterm.lenses.details import details_in
from fieldterm.lenses.drafts.extracts import summarize_intent, summarize_request
from fieldterm.lenses.drafts.format import (
    as_code,
    cite_each,
    grounded_blocks,
    grounded_name,
    spell_times,
)
from fieldterm.lenses.drafts.turns import is_in_lens, is_prose, request_text, steps_of, turns_of
from fieldterm.lenses.markup import LensBlock

_CHANGING_COMMAND = re.compile(
    r"(?:^|&& |; )((?:git (?:-C \S+ )?(?:commit|merge|rebase|revert|apply|mv|rm)|mv|rm|cp|sed -i) "
    r"(?:(?! \d?>)[^\n;&|])*)"
)
_GIT_FOLDER = re.compile(r"git -C \S+")
_CHANGE_VERB = re.compile(
    r"\b(?:changed|edited|added|created|wrote|updated|removed|deleted|renamed)\b", re.IGNORECASE
)
_MAX_QUOTE_CHARS = 150
_MAX_REASONS = 3


@dataclass(slots=True)
class _History:
    """Every occurrence of one change, such as the edits of one file."""

    cited: list[Block] = field(default_factory=list)
    edits: int = 0
    reasons: dict[str, str] = field(default_factory=dict)
    """Each reason, by the address of the block that gave it."""


def draft_changes(chat: Chat) -> list[LensBlock]:
    histories: dict[str, _History] = {}
    blocks = []
    for turn in turns_of(chat):
        reason_block = turn.request if request_text(turn) else None
        for block in steps_of(turn):
            if is_prose(block):
                reason_block = block
                if is_in_lens(block):
                    sentences = _sentences_about_changes(block)
                    blocks += grounded_blocks("summary", sentences, [block], cite_each([block]))
            for change in _describe_changes(block, chat.info.folder):
                history = histories.setdefault(change, _History())
                if reason_block and reason_block.address not in history.reasons:
                    _add_reason(history, reason_block, request_text(turn))
                history.cited.append(block)
                history.edits += 1
    for change, history in histories.items():
        count = f" {spell_times(history.edits)}" if history.edits > 1 else ""
        parts = [f"{change}{count}.", *dict.fromkeys(history.reasons.values())]
        blocks += grounded_blocks("summary", parts, history.cited, cite_each(history.cited))
    return blocks


def _describe_changes(block: Block, folder: str) -> list[str]:
    """Return a phrase for each change that the block made, such as "Changed `a.py`"."""
    tool = block.tool
    if tool is None or (tool.failed and not tool.calls):
        return []
    prefix = f"{folder.rstrip('/')}/" if folder else ""
    file_names = [grounded_name(path.removeprefix(prefix), block) for path in tool.changed]
    if any(file_names):
        return [f"Changed {name}" for name in file_names if name]
    edits = [call for call in calls_in([block]) if call.family == "editing" and not call.failed]
    if edits:
        return [f"Edited with {as_code(call.name)}" for call in edits]
    if tool.family != "computing":
        return []
    arguments, _ = split_tool_text(block)
    script = arguments.get("command")
    if not isinstance(script, str):
        return []
    commands = [_GIT_FOLDER.sub("git …", found) for found in _CHANGING_COMMAND.findall(script)]
    return [f"Ran {as_code(command, 160)}" for command in commands]


def _add_reason(history: _History, reason_block: Block, request: str) -> None:
    if len(history.reasons) >= _MAX_REASONS:
        return
    if is_prose(reason_block):
        sentences = summarize_intent(reason_block.text, _MAX_QUOTE_CHARS)
    else:
        sentences = summarize_request(request, _MAX_QUOTE_CHARS)
    history.reasons[reason_block.address] = " ".join(map(with_full_stop, sentences))
    history.cited.append(reason_block)


def _sentences_about_changes(block: Block) -> list[str]:
    """Find the changes that a lens block describes. A lens has no tool calls to go by."""
    return [
        with_full_stop(shorten(sentence.text, 2 * _MAX_QUOTE_CHARS))
        for sentence in sentences_in(block.text)
        if _CHANGE_VERB.search(sentence.text)
        and any(detail.kind in ("path", "code") for detail in details_in(sentence.text))
    ]
