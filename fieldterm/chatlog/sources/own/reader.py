"""Reading one of fieldterm's own chats into the archive."""

import mimetypes
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from fieldterm.chatlog.model import ChatInfo, Image
from fieldterm.chatlog.sources.own import records
from fieldterm.chatlog.sources.own.tree import SOURCE, LogTree
from fieldterm.chatlog.sources.reader import Part, Reader, Reading, SourceError
from fieldterm.chatlog.sources.shared.json_lines import JsonLines
from fieldterm.folders import data_folder
from fieldterm.locks import try_lock

_HEADER = re.compile(rb'\s*\{[^\n]*?"type"\s*:\s*"fieldterm-chat"')
_DECODER = msgspec.json.Decoder(records.Record)


def read_records(reading: Reading) -> Iterator[records.Record]:
    """Yield a log's records. Raises SourceError if a newer fieldterm wrote it."""
    for batch in JsonLines(reading, _DECODER).batches():
        for record in batch:
            if isinstance(record, records.Header) and record.version > records.VERSION:
                raise SourceError(
                    f"{reading.path.name} was written by a newer fieldterm (chat format"
                    f" {record.version}; this one reads up to {records.VERSION})"
                )
            yield record


class OwnReader(Reader):
    name = SOURCE
    version = 2

    def claims(self, path: Path, head: bytes) -> bool:
        return bool(_HEADER.match(head[:400])) and not self.is_side_file(path, head)

    def is_side_file(self, path: Path, head: bytes) -> bool:
        if path.parent.name in ("blobs", "logs", "states"):
            document = path.parent.parent
        elif path.name in ("history.jsonl", "ledger.jsonl"):
            document = path.parent
        else:
            return False
        return (document / "fieldterm.json").exists()

    def resume_command(self, chat: ChatInfo) -> list[str]:
        document = Path(chat.path).parent.parent
        command = ["fieldterm", "chat", "--doc", str(document)]
        # Anyone may have written a document that is kept elsewhere, so its log opens no folder.
        is_ours = document.is_relative_to((data_folder() / "documents").resolve())
        if is_ours and chat.folder != str(document):
            command += ["--repo", chat.folder]
        box = Path(chat.path).stem
        return command if box == "document" else [*command, "--box", box]

    def read(self, reading: Reading) -> Iterator[Part]:
        document = reading.path.parent.parent
        tree = LogTree(document)
        size_when_read = reading.path.stat().st_size
        for record in read_records(reading):
            tree.apply(record)
        if tree.header is None:
            raise SourceError("its first line, which names the chat, is damaged")
        reading.offset = 0  # Any line can change an earlier node, so it is always read whole.
        if tree.open_turn and _is_abandoned(reading.path, size_when_read):
            for record in tree.closing_records("interrupted"):
                tree.apply(record)
                # The file may be a copy that was taken in mid-turn, and the turn may yet go on.
                if isinstance(record, records.Step):
                    tree.entries[record.id].node.provisional = True
        nodes = tree.nodes()
        for node in nodes:
            for block in node.blocks:
                if block.kind == "queued":  # Only the live chat sets a mid-turn message apart.
                    block.kind = "user"
                block.images = tuple(_copy_to_archive(reading, image) for image in block.images)
        info = tree.info()
        info.folder = info.folder or str(document)
        yield Part(info, nodes)


def _is_abandoned(path: Path, size_when_read: int) -> bool:
    """Whether the log's open turn has stopped. The engine locks the log while a turn lasts."""
    with path.open("rb") as file:
        try:
            is_unlocked = try_lock(file, shared=True)
        except OSError:  # The file system has no locks, so the turn may still be running.
            return False
        # If the log has grown, the turn ended while we were reading.
        return is_unlocked and path.stat().st_size == size_when_read


def _copy_to_archive(reading: Reading, image: Image) -> Image:
    if not image.file:
        return image
    media_type = mimetypes.guess_type(image.file)[0] or ""
    return reading.keep_image(Path(image.file).read_bytes(), media_type, image.caption)
