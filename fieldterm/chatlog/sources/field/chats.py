"""Reading every chat and lens of one Field document."""

import os
import re
from collections.abc import Iterator

from fieldterm.chatlog.addresses import chat_id
from fieldterm.chatlog.model import ChatInfo, Node
from fieldterm.chatlog.sources.field.document import BoxChat, find_chats, find_lenses, read_boxes
from fieldterm.chatlog.sources.field.folder import DocumentFolder
from fieldterm.chatlog.sources.field.images import Images
from fieldterm.chatlog.sources.field.session import TreeReader
from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.coerce import as_text
from fieldterm.errors import describe


def read_document(reading: Reading) -> Iterator[Part]:
    folder = DocumentFolder(reading)
    boxes = read_boxes(folder)
    chats = find_chats(folder, boxes)
    reading.lenses.extend(find_lenses(folder))
    box_names = {box_id: as_text(box.get("name")) or box_id for box_id, box in boxes.items()}
    trees = TreeReader(folder, Images(folder), box_names)
    for chat in chats:
        try:
            nodes, head = trees.read(chat)
            created, updated = _times(chat, nodes, folder)
        except OSError as error:
            folder.report(f"the chat of box {chat.box_id}: {describe(error)}")
            continue
        name_with_box_id = f"{folder.name}/{chat.box_id}"
        name_with_box_name = (
            f"{folder.name}/{chat.box_name}" if chat.box_name.strip() else name_with_box_id
        )
        info = ChatInfo(
            id=chat_id("field", name_with_box_id),
            id_is_local=True,
            source="field",
            source_id=chat.box_id,
            name=folder.name if len(chats) == 1 else name_with_box_name,
            aliases=tuple(dict.fromkeys((name_with_box_id, name_with_box_name))),
            project=folder.name,
            head=head,
            created=created,
            updated=updated,
            order=_series_order(folder.name, chat.box_id),
        )
        yield Part(info, nodes)
    reading.companions[:] = dict.fromkeys(reading.companions)
    reading.skipped[:] = dict.fromkeys(reading.skipped)


def _times(chat: BoxChat, nodes: list[Node], folder: DocumentFolder) -> tuple[float, float]:
    """Return when a chat was created and when it was last updated."""
    times = [node.time for node in nodes if node.time]
    if not times or nodes[-1].provisional:
        # Unrecorded text has no time but that of the file that holds it.
        files = (chat.transcript.file, chat.session.file)
        text_file = next((file for file in files if file and os.path.isfile(file)), None)
        times.append((text_file or folder.reading.path).stat().st_mtime)
    return min(times), max(times)


def _series_order(document: str, box_id: str) -> str:
    """Return a sort key that puts `kite-9` before `kite-10`, and a name before longer ones."""
    padded = re.sub("[0-9]+", lambda digits: digits[0].zfill(6), document)
    return f"{padded}\t{box_id}"
