"""The turns of a chat, a lens or a series, as drafts read them."""

from msgspec.structs import replace

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.turns import COMMAND, GO_ON, Turn, split_turns


def turns_of(chat: Chat) -> list[Turn]:
    """Split the current branch. No turn runs on from one member of a series into the next."""
    members: list[list[Block]] = [[]]
    for node in chat.path_to(chat.head):
        if node.label:
            members.append([])
        members[-1] += map(_as_spoken, node.blocks)
    first = members[0]
    if chat.info.parent and first and first[0].kind == "context":  # This is a sub-agent's task.
        first[0] = replace(first[0], kind="user")
    return [turn for blocks in members for turn in _join_resumed(split_turns(blocks))]


def request_text(turn: Turn) -> str:
    """Return what the person typed, without the name of any slash command."""
    command = COMMAND.match(turn.text)
    return turn.text[command.end() :] if command else turn.text


def steps_of(turn: Turn) -> list[Block]:
    """Return what the agent said and did, without its thinking."""
    return [block for block in turn.responses if block.kind != "thinking"]


def is_prose(block: Block) -> bool:
    return block.kind in ("reply", "summary")


def is_in_lens(block: Block) -> bool:
    return block.address.startswith("lens:")


def _as_spoken(block: Block) -> Block:
    """A lens's summary is read as a reply. In a chat, a summary is a recap that nobody typed."""
    if block.kind == "summary" and is_in_lens(block):
        return replace(block, kind="reply")
    return block


def _join_resumed(turns: list[Turn]) -> list[Turn]:
    """Join a turn to the one before, if the person only repeated it or said to go on with it."""
    joined: list[Turn] = []
    for turn in turns:
        if joined and _resumes(turn, joined[-1]):
            joined[-1].work += turn.work
        else:
            joined.append(turn)
    return joined


def _resumes(turn: Turn, previous: Turn) -> bool:
    if not GO_ON.fullmatch(turn.text):
        return turn.text == previous.text and not turn.text[:1].isdigit()
    steps = steps_of(previous)
    was_finished = bool(steps) and steps[-1].kind == "reply" and not previous.interruption
    return not was_finished and turn.arrival != "answer"
