"""Codex's rollouts, and the index that holds their names."""

import re
from collections.abc import Iterator
from pathlib import Path

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.sources.places import Place
from fieldterm.chatlog.sources.reader import Part, Reader, Reading
from fieldterm.chatlog.sources.shared.chat_names import UUID
from fieldterm.chatlog.sources.shared.json_lines import ZSTD_MAGIC

SOURCE = "codex"
INDEX_NAME = "session_index.jsonl"
FOLDERS = ("sessions", "archived_sessions")
ROLLOUT_NAME = re.compile(
    rf"rollout-[\dT-]+-({UUID.pattern})(?:_({UUID.pattern}))?\.json(?:l|l\.zst)?"
)
_SIGN = re.compile(
    rb'^[ \t]*\{\s*(?:"(?:timestamp|ordinal|id)"\s*:[^,\n]{1,60},\s*)*'
    rb'"(?:type"\s*:\s*"(?:session_meta|response_item)"|record_type"\s*:\s*"state")'
    rb'|^\{\s*"(?:payload|ordinal)"[^\n]*"type"\s*:\s*"(?:session_meta|response_item)"\s*[,}]',
    re.MULTILINE,
)
_FLAT_HEADER = re.compile(rb'\s*\{\s*"id"\s*:[^,]+,\s*"timestamp"\s*:[^,]+,\s*"instructions"\s*:')
_ONE_OBJECT = re.compile(rb'\s*\{\s*"session"\s*:\s*\{[^{}]*"instructions"\s*:')


class CodexReader(Reader):
    name = SOURCE
    version = 2
    places = tuple(Place("CODEX_HOME", below, ("~/.codex",)) for below in (*FOLDERS, INDEX_NAME))

    def claims(self, path: Path, head: bytes) -> bool:
        if path.name == INDEX_NAME:
            return b'"thread_name"' in head
        if path.name.startswith("rollout-") and path.name.endswith(".jsonl.zst"):
            return True
        if head.startswith(ZSTD_MAGIC):
            head = _unpacked_head(path)
        if ROLLOUT_NAME.fullmatch(path.name) and head.lstrip().startswith(b"{"):
            return True
        if any(opening.match(head.lstrip()) for opening in (_ONE_OBJECT, _FLAT_HEADER, _SIGN)):
            return True
        # Its first lines may be damaged. Under another name, this may be a note that quotes a log.
        is_named_so = path.name.lower().endswith((".jsonl", ".jsonl.zst"))
        return is_named_so and not head.startswith(b"[") and bool(_SIGN.search(head))

    def is_side_file(self, path: Path, head: bytes) -> bool:
        return path.name == "history.jsonl" and b'"session_id"' in head and b'"ts"' in head

    def resume_command(self, chat: ChatInfo) -> list[str]:
        return [] if chat.source_id.startswith("-") else ["codex", "resume", chat.source_id]

    def read(self, reading: Reading) -> Iterator[Part]:
        from fieldterm.chatlog.sources.codex import rollout, titles

        if reading.path.name == INDEX_NAME:
            titles.hint_all(reading)
        else:
            yield from rollout.read_rollout(reading)


def _unpacked_head(path: Path) -> bytes:
    from fieldterm.chatlog.sources.shared.zstd import Unpacked

    with path.open("rb") as file:
        return Unpacked(file, lambda problem: None).read(1 << 16) or b""


READER = CodexReader()
