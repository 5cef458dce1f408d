"""Account exports of chat.deepseek.com: one file of all chats, or a file for each."""

import re
from collections.abc import Iterator

from fieldterm.chatlog.sources.deepseek.layouts import layout_key
from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.attachments import Attachments
from fieldterm.chatlog.sources.shared.export_reader import ExportReader
from fieldterm.chatlog.sources.shared.input_files import InputFile

_SESSION_FILE = re.compile(r"(^|/)chat_sessions/[^/]+\.json$")
_UPLOAD = re.compile(r"(^|/)chat_sessions/[^/]+_files/")


class DeepSeekReader(ExportReader):
    name = "deepseek"

    def holds_chats(self, file: InputFile, head: bytes) -> bool:
        return bool(layout_key(head))

    def is_usual_name(self, name: str) -> bool:
        return name.endswith("conversations.json") or bool(_SESSION_FILE.search(name))

    def may_open(self, name: str) -> bool:
        is_account = name.rpartition("/")[2] == "user.json"
        return name.endswith(".json") and not is_account and not _UPLOAD.search(name)

    def is_damaged(self, file: InputFile) -> bool:
        return bool(_SESSION_FILE.search(file.name))

    def read_files(
        self, files: list[InputFile], attachments: Attachments, reading: Reading
    ) -> Iterator[Part]:
        from fieldterm.chatlog.sources.deepseek.conversation import read_conversation
        from fieldterm.chatlog.sources.shared.exports import conversations_in

        for file in files:
            key = layout_key(file.head())
            for label, record in conversations_in([file], key, reading):
                yield from read_conversation(record, label, file, attachments, reading)


READER = DeepSeekReader()
