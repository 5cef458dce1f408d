"""Splitting a branch at each thing that the person typed, and saying how each one arrived."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from fieldterm.chatlog.model import Block
from fieldterm.chatlog.sources.dialogue import awaits_person, follows_reply
from fieldterm.chatlog.sources.dialogue.interruptions import (
    handed_over_plan,
    is_interruption,
    is_refused,
)

Arrival = Literal["opening", "follow-up", "answer", "plan", "refusal", "interruption", "mid-turn"]

COMMAND = re.compile(r"/[\w:-]+(?:\s+|$)|!(?=[\w.])")
"""Matches the name of a slash command, or the mark of a shell command."""
GO_ON = re.compile(
    r"(?:(?:y|yes|yep|yeah|ok|okay|sure|please|continue|go on|go ahead|do it|do that|proceed|"
    r"keep going|try again|retry|thanks|thank you|great|sounds good|sorry)[\s,.!]*){1,4}",
    re.IGNORECASE,
)
"""Matches a request that says no more than to go on."""
_RESPONSE_KINDS = ("reply", "tool", "thinking", "failure", "build")


@dataclass(slots=True)
class Turn:
    """A request, and the blocks up to the next one."""

    request: Block | None
    """None if the branch begins with the agent's work."""
    arrival: Arrival = "opening"
    work: list[Block] = field(default_factory=list)

    @property
    def text(self) -> str:
        return self.request.text.strip() if self.request else ""

    @property
    def responses(self) -> list[Block]:
        """What the agent said and did, without the program's notes."""
        return [block for block in self.work if block.kind in _RESPONSE_KINDS]

    @property
    def interruption(self) -> Block | None:
        """The note that the turn was stopped, if the agent did nothing after it."""
        for block in reversed(self.work):
            if is_interruption(block):
                return block
            if block.kind in _RESPONSE_KINDS:
                break
        return None

    @property
    def refused_call(self) -> Block | None:
        """The call whose refusal ended the turn. Calls made beside it may come after it."""
        refused = None
        for block in reversed(self.responses):
            if block.kind != "tool":
                break
            if is_refused(block):
                refused = block
            elif refused or not block.failed:
                break
        return refused


def split_turns(blocks: Sequence[Block]) -> list[Turn]:
    """Split a branch into turns. A command that the agent did not answer, like /exit, is none."""
    turns = [Turn(None)]
    for block in blocks:
        if block.kind in ("user", "queued"):
            _merge_local_command(turns)
            turns.append(Turn(block, _arrival(block, turns)))
        else:
            turns[-1].work.append(block)
    _merge_local_command(turns)
    return turns if turns[0].responses else turns[1:]


def _merge_local_command(turns: list[Turn]) -> None:
    last = turns[-1]
    is_shell_command = last.text.startswith("!")
    if COMMAND.match(last.text) and (is_shell_command or not last.responses):
        turns.pop()
        turns[-1].work += last.work


def _arrival(request: Block, earlier: list[Turn]) -> Arrival:
    if handed_over_plan(request.text):
        return "plan"
    previous = earlier[-1]
    if not previous.responses:
        # The person typed again before the agent began, so nothing of its work was stopped.
        if previous.arrival == "plan":
            return "follow-up"
        return previous.arrival
    last = previous.responses[-1]
    if previous.refused_call:
        return "refusal"
    if previous.interruption:
        return "interruption"
    if awaits_person(last):
        return "answer"
    if follows_reply(last):
        return "follow-up"
    if last.kind in ("tool", "thinking") or request.kind == "queued":
        return "mid-turn"
    return "follow-up"
