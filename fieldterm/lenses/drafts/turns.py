"""The current branch as turns: a request and the work that followed it."""

import re
from dataclasses import dataclass, field

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block

_COMMAND = re.compile(r"/[\w:-]+(?:\s+|$)|!(?=[\w.])")
_GO_ON = re.compile(
    r"(?:(?:y|yes|yep|yeah|ok|okay|sure|please|continue|go on|go ahead|do it|do that|proceed|"
    r"keep going|try again|retry|thanks|thank you|great|sounds good)[\s,.!]*){1,4}",
    re.IGNORECASE,
)


@dataclass(slots=True)
class Turn:
    requests: list[Block] = field(default_factory=list)
    work: list[Block] = field(default_factory=list)
    """What followed, without injected text and recaps."""

    @property
    def asked(self) -> str:
        """What the person typed, less the name of a slash command."""
        return "\n\n".join(filter(None, map(_typed, self.requests)))

    @property
    def size(self) -> int:
        return sum(block.size for block in (*self.requests, *self.work))


def turns_of(chat: Chat) -> list[Turn]:
    """A bare "go on" continues its turn, and a command that set no work going makes none."""
    turns = [Turn()]
    for node in chat.path_to(chat.head):
        if node.label:
            turns.append(Turn())
        for block in node.blocks:
            turn = turns[-1]
            if block.kind == "user":
                if not (turn.work and _GO_ON.fullmatch(block.text.strip())):
                    turns.append(Turn([block]))
            elif block.kind == "context":
                if chat.info.parent and len(turns) == 1 and not (turn.requests or turn.work):
                    turn.requests.append(block)  # A sub-agent's task.
            elif block.kind not in ("summary", "queued") or node.id.startswith("lens:"):
                turn.work.append(block)
    for turn in turns:
        while turn.work and not (is_prose(turn.work[-1]) or is_action(turn.work[-1])):
            turn.work.pop()
    return [turn for turn in turns if turn.work or not _is_only_commands(turn)]


def is_prose(block: Block) -> bool:
    return block.kind in ("reply", "summary")


def is_action(block: Block) -> bool:
    return block.kind in ("tool", "failure", "build")


def _typed(block: Block) -> str:
    text = block.text.strip()
    command = _COMMAND.match(text)
    return text[command.end() :] if command else text


def _is_only_commands(turn: Turn) -> bool:
    return all(_COMMAND.match(block.text.strip()) for block in turn.requests)
