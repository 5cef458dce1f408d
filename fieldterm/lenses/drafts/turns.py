"""Splitting the current branch into turns, each a request and the work that followed it."""

from dataclasses import dataclass, field

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.turns import COMMAND, GO_ON


@dataclass(slots=True)
class Turn:
    requests: list[Block] = field(default_factory=list)
    work: list[Block] = field(default_factory=list)
    """The blocks that followed the request, apart from injected context and recaps."""

    @property
    def request_text(self) -> str:
        """What the person typed, without the name of any slash command."""
        return "\n\n".join(filter(None, map(_without_command, self.requests)))

    @property
    def blocks(self) -> list[Block]:
        return [*self.requests, *self.work]

    @property
    def size(self) -> int:
        return sum(block.size for block in self.blocks)


def turns_of(chat: Chat) -> list[Turn]:
    """Split the chat. A bare "go on" continues its turn, and a command with no work is no turn."""
    turns = [Turn()]
    for node in chat.path_to(chat.head):
        if node.label:  # The next member of a series begins here.
            turns.append(Turn())
        for block in node.blocks:
            turn = turns[-1]
            if block.kind == "user":
                continues_turn = turn.work and GO_ON.fullmatch(block.text.strip())
                if not continues_turn:
                    turns.append(Turn([block]))
            elif block.kind == "context":
                is_first_block = len(turns) == 1 and not (turn.requests or turn.work)
                if is_first_block and chat.info.parent:  # This is a sub-agent's task.
                    turn.requests.append(block)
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


def _without_command(block: Block) -> str:
    text = block.text.strip()
    command = COMMAND.match(text)
    return text[command.end() :] if command else text


def _is_only_commands(turn: Turn) -> bool:
    return all(COMMAND.match(block.text.strip()) for block in turn.requests)
