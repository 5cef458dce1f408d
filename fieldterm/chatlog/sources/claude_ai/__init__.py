"""Claude.ai data exports: a zip, a JSON list of conversations, or one saved from the web page."""

from collections.abc import Iterator
from pathlib import Path

from fieldterm.chatlog.sources.claude_ai import detect
from fieldterm.chatlog.sources.reader import Part, Reader, Reading
from fieldterm.chatlog.sources.shared.head import ZIP_MAGIC


class ClaudeAiReader(Reader):
    name = detect.SOURCE

    def claims(self, path: Path, head: bytes) -> bool:
        if head.startswith(ZIP_MAGIC):
            from fieldterm.chatlog.sources.claude_ai.export import is_export_zip

            return is_export_zip(path, head)
        return (
            detect.holds_conversations(head)
            or detect.is_manifest(head)
            or detect.is_empty_export(path, head)
        )

    def is_side_file(self, path: Path, head: bytes) -> bool:
        return (
            head.startswith(ZIP_MAGIC) and detect.ZIP_WITHOUT_CHATS.fullmatch(path.name) is not None
        )

    def read(self, reading: Reading) -> Iterator[Part]:
        from fieldterm.chatlog.sources.claude_ai.export import read_export

        return read_export(reading)


READER = ClaudeAiReader()
