"""Google AI Studio's chats, as Google Drive holds them: JSON files with no extension."""

from collections.abc import Iterator

from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.attachments import Attachments
from fieldterm.chatlog.sources.shared.export_reader import ExportReader
from fieldterm.chatlog.sources.shared.input_files import InputFile
from fieldterm.chatlog.sources.shared.json_keys import outer_keys


class AiStudioReader(ExportReader):
    name = "ai-studio"

    def holds_chats(self, file: InputFile, head: bytes) -> bool:
        # Long settings can push the chunks past the head, so either key is enough.
        if b'"runSettings"' not in head and b'"chunkedPrompt"' not in head:
            return False
        keys = outer_keys(head)
        if "chunkedPrompt" in keys:
            return True
        return "runSettings.model" in keys or ("runSettings" in keys and _is_cut(head))

    def is_usual_name(self, name: str) -> bool:
        import mimetypes

        # A title may have a dot in it, so only a known extension marks an upload.
        media_type, _ = mimetypes.guess_type(f"/{name}")
        return ("AI Studio/" in name or "/" not in name) and media_type is None

    def read_files(
        self, files: list[InputFile], attachments: Attachments, reading: Reading
    ) -> Iterator[Part]:
        from fieldterm.chatlog.sources.ai_studio.document import read_chat

        for file in files:
            yield from read_chat(file, reading)


def _is_cut(head: bytes) -> bool:
    return not head.rstrip().endswith(b"}")


READER = AiStudioReader()
