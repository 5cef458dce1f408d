"""ChatGPT data exports: a zip, an unpacked folder, or one JSON file of conversations."""

from collections.abc import Iterator
from pathlib import Path

from fieldterm.chatlog.sources.chatgpt import detect
from fieldterm.chatlog.sources.reader import Part, Reader, Reading
from fieldterm.chatlog.sources.shared.head import ZIP_MAGIC


class ChatGptReader(Reader):
    name = "chatgpt"
    version = 2
    claims_loosely = True

    def claims(self, path: Path, head: bytes) -> bool:
        if head.startswith(ZIP_MAGIC):
            from fieldterm.chatlog.sources.chatgpt.export import is_export_zip

            return is_export_zip(path, head)
        return (
            detect.holds_conversations(head)
            or detect.is_manifest(path.name, head)
            or detect.is_empty_export(path, head)
        )

    def read(self, reading: Reading) -> Iterator[Part]:
        from fieldterm.chatlog.sources.chatgpt.export import read_export

        return read_export(reading)


READER = ChatGptReader()
