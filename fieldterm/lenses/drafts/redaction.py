"""Drafts quote and cut a chat's text, so they are made from a redacted copy of it."""

from msgspec.structs import replace

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.redaction import REDACTED, Redactor
from fieldterm.chatlog.tool_text import split_tool_text
from fieldterm.lenses.markup import LensBlock


def redacted_branch(chat: Chat) -> Chat:
    """The current branch alone. Its blocks keep their addresses."""
    redactor, copy = Redactor(), Chat(chat.info, [])
    for node in chat.path_to(chat.head):
        blocks = [_redacted(redactor, block) for block in node.blocks]
        copy.nodes[node.id] = replace(node, blocks=blocks)
    copy.head = chat.head
    return copy


def with_omissions(block: LensBlock) -> LensBlock:
    """A quotation that has […] for a secret still checks out against the chat itself."""
    return LensBlock(block.role, block.text.replace(REDACTED, "[…]"), block.sources)


def _redacted(redactor: Redactor, block: Block) -> Block:
    if block.failed or not (block.tool and block.tool.layout):
        return redactor.block(block)
    # Results are most of a chat, and no draft quotes that of a call which worked. It is left out,
    # but the block keeps its size, by which a draft weighs it.
    text, result = block.text, split_tool_text(block)[1]
    call = redactor.block(replace(block, body=text[: len(text) - len(result)], fetch=None))
    return replace(call, fetch=lambda _: call.body, fetch_size=block.size)
