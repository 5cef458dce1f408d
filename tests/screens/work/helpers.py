"""Invented coding chats for the screens that show work."""

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block, ChatInfo, Node
from fieldterm.chatlog.tool_text import add_result, call_block


def call(name, result="Done.", failed=False, **arguments):
    block = call_block(name, "computing" if name == "Bash" else "editing", arguments)
    add_result(block, result)
    block.tool.failed = failed
    return block


def edit(path, old, new, **options):
    return call(
        "Edit", file_path=f"/home/ada/ferry/{path}", old_string=old, new_string=new, **options
    )


def write(path, content):
    return call("Write", "File created", file_path=f"/home/ada/ferry/{path}", content=content)


def coding_chat(*blocks):
    """A request at `u.b0`, and then the blocks, from `a.b0`."""
    info = ChatInfo(
        id="test:ferry", source="test", source_id="ferry", name="ferry/fares", title="Fares",
        folder="/home/ada/ferry", head="a",
    )  # fmt: skip
    request = Node("u", None, [Block("user", "Raise the fares.")])
    return Chat(info, [request, Node("a", "u", list(blocks))])
