"""What a chat has in common, whichever store it comes from."""

from collections.abc import Iterable, Iterator

from fieldterm.chatlog.addresses import chat_id
from fieldterm.chatlog.model import ChatInfo, Node
from fieldterm.chatlog.sources.cursor.detect import SOURCE
from fieldterm.chatlog.sources.reader import Part
from fieldterm.chatlog.sources.shared.chat_names import project_of, short_name
from fieldterm.chatlog.sources.shared.coerce import as_text

_CHARS_PER_PART = 16 << 20
_PLACEHOLDER_TITLES = ("New Agent", "New Chat")


def chat_info(source_id: str, folder: str, title: object = "", parent: str = "") -> ChatInfo:
    project = project_of(folder, SOURCE)
    prefix = "agent-" if parent else ""
    return ChatInfo(
        id=chat_id(SOURCE, source_id),
        source=SOURCE,
        source_id=source_id,
        name=f"{project}/{prefix}{short_name(source_id.removeprefix('task-'))}",
        title="" if title in _PLACEHOLDER_TITLES else as_text(title).strip(),
        project=project,
        folder=folder,
        parent=chat_id(SOURCE, parent) if parent else "",
    )


def model_name(value: object) -> str:
    """`default` only says that Cursor chose the model."""
    return "" if value == "default" else as_text(value)


def in_parts(info: ChatInfo, nodes: Iterable[Node]) -> Iterator[Part]:
    """Yield the nodes a few megabytes at a time. A chat with none, such as a draft, is left out."""
    batch: list[Node] = []
    chars = 0
    for node in nodes:
        if chars > _CHARS_PER_PART:
            yield Part(info, batch, more=True)
            batch, chars = [], 0
        batch.append(node)
        chars += sum(len(block.body) for block in node.blocks)
        info.updated = max(info.updated, node.time)
    if batch:
        yield Part(info, batch)
