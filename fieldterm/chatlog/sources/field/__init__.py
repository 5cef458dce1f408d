"""Field 4 documents: a folder with `metadata.edn`, and a transcript and a tree for each chat."""

import re
from collections.abc import Iterator
from pathlib import Path

from fieldterm.chatlog.sources.reader import Part, Reader, Reading

_DISTINCTIVE_EDN = re.compile(rb'[":]boxes\b|#afield/')


class FieldReader(Reader):
    name = "field"
    version = 2

    def claims(self, path: Path, head: bytes) -> bool:
        if path.name != "metadata.edn":
            return False
        # The transcripts beside it show that even a badly damaged file is Field's.
        return bool(_DISTINCTIVE_EDN.search(head)) or any(
            path.parent.glob("*_ai4_chat_history_.md")
        )

    def is_side_file(self, path: Path, head: bytes) -> bool:
        return path.suffix == ".jsonl" and path.with_name("metadata.edn").exists()

    def read(self, reading: Reading) -> Iterator[Part]:
        from fieldterm.chatlog.sources.field.chats import read_document

        return read_document(reading)


READER = FieldReader()
