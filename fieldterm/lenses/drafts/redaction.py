"""Keeping secrets out of drafts. The chat is redacted first, since half a secret is not found."""

from msgspec.structs import replace

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.redaction import REDACTED, Redactor
from fieldterm.chatlog.sources.dialogue import awaits_person, todos
from fieldterm.chatlog.sources.work import work_of
from fieldterm.chatlog.tool_text import split_tool_text
from fieldterm.lenses.markup import LensBlock


def redacted_branch(chat: Chat) -> Chat:
    """Return a redacted copy of the current branch, in which blocks keep their addresses."""
    redactor = Redactor()
    copy = Chat(chat.info, [])
    for node in chat.path_to(chat.head):
        blocks = [_redacted(redactor, block) for block in node.blocks]
        copy.nodes[node.id] = replace(node, blocks=blocks)
    copy.head = chat.head
    return copy


def with_ellipses(block: LensBlock) -> LensBlock:
    """Write each redaction as […], so that the quotation around it still matches the chat."""
    return LensBlock(block.role, block.text.replace(REDACTED, "[…]"), block.sources)


def _redacted(redactor: Redactor, block: Block) -> Block:
    if block.failed or not (block.tool and block.tool.layout) or _has_quoted_result(block):
        return redactor.block(block)
    # Tool results are most of a chat, and no draft quotes this one, so it is dropped
    # instead of redacted. The block keeps its size, which decides how much room it gets.
    text = block.text
    _, result = split_tool_text(block)
    call = redactor.block(replace(block, body=text[: len(text) - len(result)], fetch=None))
    return replace(call, fetch=lambda _: call.body, fetch_size=block.size)


def _has_quoted_result(block: Block) -> bool:
    """Whether the result holds a person's answer, a to-do list or a commit."""
    if awaits_person(block) or todos.changes_list(block):
        return True
    return (
        block.tool is not None and block.tool.family == "computing" and bool(work_of(block).commits)
    )
