"""Account exports of grok.com, in which one JSON file holds every chat."""

from collections.abc import Iterator

from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.attachments import Attachments
from fieldterm.chatlog.sources.shared.export_names import has_conversations_with
from fieldterm.chatlog.sources.shared.export_reader import ExportReader
from fieldterm.chatlog.sources.shared.input_files import InputFile

_CHATS_FILE = "prod-grok-backend.json"


class GrokReader(ExportReader):
    name = "grok"

    def holds_chats(self, file: InputFile, head: bytes) -> bool:
        if file.base_name == _CHATS_FILE:
            return True
        return b'"sender"' in head and all(
            has_conversations_with(key, head) for key in ("responses", "conversation")
        )

    def is_usual_name(self, name: str) -> bool:
        return name.endswith(_CHATS_FILE)

    def may_open(self, name: str) -> bool:
        # The files named so hold the person's identity and billing details.
        return name.endswith(".json") and "prod-mc-" not in name

    def read_files(
        self, files: list[InputFile], attachments: Attachments, reading: Reading
    ) -> Iterator[Part]:
        from fieldterm.chatlog.sources.grok.conversation import read_conversation
        from fieldterm.chatlog.sources.shared.exports import conversations_in

        for file in files:
            if not file.size:
                reading.skipped.append(f"{file.name} is empty; download the export again")
            for label, record in conversations_in([file], "responses", reading):
                yield from read_conversation(record, label, file, attachments, reading)


READER = GrokReader()
