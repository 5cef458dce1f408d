"""One pass over a document."""

import os
import re
from collections.abc import Iterator

from fieldterm.chatlog.addresses import chat_id
from fieldterm.chatlog.model import ChatInfo, Node
from fieldterm.chatlog.sources.field.document import BoxChat, find_chats, find_lenses, read_boxes
from fieldterm.chatlog.sources.field.folder import Folder
from fieldterm.chatlog.sources.field.images import Pictures
from fieldterm.chatlog.sources.field.session import TreeReader
from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.coerce import as_text
from fieldterm.errors import describe


def read_document(reading: Reading) -> Iterator[Part]:
    folder = Folder(reading)
    boxes = read_boxes(folder)
    chats = find_chats(folder, boxes)
    reading.lenses.extend(find_lenses(folder))
    names = {box_id: as_text(box.get("name")) or box_id for box_id, box in boxes.items()}
    trees = TreeReader(folder, Pictures(folder), names)
    for chat in chats:
        try:
            nodes, head = trees.read(chat)
            created, updated = _times(chat, nodes, folder)
        except OSError as error:
            folder.report(f"the chat of box {chat.box_id}: {describe(error)}")
            continue
        by_id = f"{folder.name}/{chat.box_id}"
        by_name = f"{folder.name}/{chat.box_name}" if chat.box_name.strip() else by_id
        info = ChatInfo(
            id=chat_id("field", by_id),
            id_is_local=True,
            source="field",
            source_id=chat.box_id,
            name=folder.name if len(chats) == 1 else by_name,
            aliases=tuple(dict.fromkeys((by_id, by_name))),
            project=folder.name,
            head=head,
            created=created,
            updated=updated,
            order=_series_order(folder.name, chat.box_id),
        )
        yield Part(info, nodes)
    reading.companions[:] = dict.fromkeys(reading.companions)
    reading.skipped[:] = dict.fromkeys(reading.skipped)


def _times(chat: BoxChat, nodes: list[Node], folder: Folder) -> tuple[float, float]:
    times = [node.time for node in nodes if node.time]
    if not times or nodes[-1].provisional:
        # Unrecorded text has no time but that of the file that holds it.
        files = (chat.transcript.file, chat.session.file)
        holder = next((file for file in files if file and os.path.isfile(file)), None)
        times.append((holder or folder.reading.path).stat().st_mtime)
    return min(times), max(times)


def _series_order(document: str, box_id: str) -> str:
    """`kite-9` sorts before `kite-10`. The tab sorts before any character of a longer name."""
    padded = re.sub("[0-9]+", lambda digits: digits[0].zfill(6), document)
    return f"{padded}\t{box_id}"
