"""How a chat ended."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from fieldterm.chatlog.card.gist import MAX_CHARS, reply_gist
from fieldterm.chatlog.card.goal import plan_gist
from fieldterm.chatlog.card.model import Outcome
from fieldterm.chatlog.dialogue import Plan, Questions
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sources.dialogue import DialogueFinder, follows_reply, todos
from fieldterm.chatlog.text import one_line
from fieldterm.chatlog.turns import Turn

_THANKS = re.compile(
    r"(?:(?:ok|okay|great|perfect|cool|nice|awesome|many)\W+)*"
    r"(?:thanks|thank you|thx|cheers|bye)(?: (?:a lot|so much|very much|again))?\W*",
    re.IGNORECASE,
)
_WORDLESS = re.compile(r"\W{1,8}")
_CALL_CHARS = 80


class Ending(NamedTuple):
    outcome: Outcome
    text: str
    block: Block
    """The evidence: the last reply, or the block at which the chat stopped."""


def find_ending(turns: Sequence[Turn], *, is_coding_chat: bool = True) -> Ending | None:
    """Say how the last turn ended. A closing exchange of thanks does not count.

    A coding agent ends a turn with a reply. A web chat may end one with a call, as for an artifact.
    """
    turn = last_real_turn(turns)
    if turn is None:
        return None
    last = _last_step(turn)
    dialogue = DialogueFinder([last]).at(0, 1) if last else None
    if last and isinstance(dialogue, Plan) and dialogue.verdict != "failed":
        return Ending("planned", f"Proposed a plan: {plan_gist(dialogue.markdown)}", last)
    if refused := turn.refused_call:
        return Ending("interrupted", f"Interrupted: {describe_call(refused)} was refused.", refused)
    if interruption := turn.interruption:
        where = f" at {describe_call(last)}" if last and last.tool else ""
        return Ending("interrupted", f"Interrupted{where}.", interruption)
    if last is None:
        return _without_response(turn, turns)
    if last.kind == "failure":
        return Ending("failed", f"Failed: {one_line(last.text, MAX_CHARS)}", last)
    if follows_reply(last):
        return Ending("replied", f"Ends with {describe_call(last)}.", last)
    if last.kind == "reply":
        return Ending("replied", reply_gist(last.text), last)
    if isinstance(dialogue, Questions) and dialogue.verdict == "unanswered":
        return Ending("unfinished", "Stopped to ask a question.", last)
    if last.tool and not (is_coding_chat or last.failed):
        replies = [block for block in turn.work if block.kind == "reply"]
        said = reply_gist(replies[-1].text) if replies else ""
        return Ending("replied", f"{said} Ends with {describe_call(last)}.".strip(), last)
    return Ending("unfinished", f"The log stops in mid-turn, at {describe_call(last)}.", last)


def last_real_turn(turns: Sequence[Turn]) -> Turn | None:
    for turn in reversed(turns):
        if turn is turns[0] or not _is_courtesy(turn):
            return turn
    return None


def _is_courtesy(turn: Turn) -> bool:
    """Whether a turn is only thanks, or got a reply with no words, such as an emoji."""
    if any(block.tool for block in turn.work):
        return False
    replies = [block.text for block in turn.work if block.kind == "reply"]
    is_wordless = bool(replies) and all(_WORDLESS.fullmatch(reply) for reply in replies)
    return is_wordless or bool(_THANKS.fullmatch(turn.text))


def describe_call(block: Block) -> str:
    """Return a call's tool and its main argument, such as `Bash (make test)`."""
    if block.tool is None:
        return one_line(block.text, _CALL_CHARS)
    name, gist = one_line(block.tool.name, _CALL_CHARS), one_line(block.tool.gist, _CALL_CHARS)
    return f"{name} ({gist})" if gist else name


def _last_step(turn: Turn) -> Block | None:
    """Return the last thing that the agent said or did, apart from thinking and to-do updates."""
    steps = [block for block in turn.responses if block.kind != "thinking"]
    for block in reversed(steps):
        if not (todos.changes_list(block) or follows_reply(block)):
            return block
    return steps[-1] if steps else None


def _without_response(turn: Turn, turns: Sequence[Turn]) -> Ending:
    text = "The last request got no reply."
    replies = [block for earlier in turns for block in earlier.work if block.kind == "reply"]
    if replies:
        text = f"{text} Before it: {reply_gist(replies[-1].text)}"
    return Ending("unanswered", text, turn.request or turn.work[-1])
