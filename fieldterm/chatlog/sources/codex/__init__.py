"""Codex's rollouts (the logs of its threads), and the index that holds their names."""

import re
from collections.abc import Iterator
from pathlib import Path

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.sources.codex.paths import FOLDERS, INDEX_NAME, ROLLOUT_NAME
from fieldterm.chatlog.sources.codex.records import SOURCE
from fieldterm.chatlog.sources.places import Place
from fieldterm.chatlog.sources.reader import Part, Reader, Reading
from fieldterm.chatlog.sources.shared.head import HEAD_BYTES
from fieldterm.chatlog.sources.shared.zstd import ZSTD_MAGIC, open_zstd

_ROLLOUT_LINE = re.compile(
    rb'^[ \t]*\{\s*(?:"(?:timestamp|ordinal|id)"\s*:[^,\n]{1,60},\s*)*'
    rb'"(?:type"\s*:\s*"(?:session_meta|response_item)"|record_type"\s*:\s*"state")'
    rb'|^\{\s*"(?:payload|ordinal)"[^\n]*"type"\s*:\s*"(?:session_meta|response_item)"\s*[,}]',
    re.MULTILINE,
)
# Every `_ROLLOUT_LINE` has one of these, which is much quicker to look for in other programs' logs.
_ROLLOUT_WORD = re.compile(rb'_meta"|_item"|_type"\s*:\s*"state"')
_FLAT_HEADER = re.compile(rb'\s*\{\s*"id"\s*:[^,]+,\s*"timestamp"\s*:[^,]+,\s*"instructions"\s*:')
_ONE_OBJECT = re.compile(rb'\s*\{\s*"session"\s*:\s*\{[^{}]*"instructions"\s*:')


class CodexReader(Reader):
    name = SOURCE
    start_command = ("codex",)
    version = 2
    places = tuple(Place("CODEX_HOME", below, ("~/.codex",)) for below in (*FOLDERS, INDEX_NAME))

    def claims(self, path: Path, head: bytes) -> bool:
        if path.name == INDEX_NAME:
            return b'"thread_name"' in head
        if path.name.startswith("rollout-") and path.name.endswith(".jsonl.zst"):
            return True
        if head.startswith(ZSTD_MAGIC):
            head = _decompressed_head(path)
        if ROLLOUT_NAME.fullmatch(path.name) and head.lstrip().startswith(b"{"):
            return True
        if any(
            pattern.match(head.lstrip()) for pattern in (_ONE_OBJECT, _FLAT_HEADER, _ROLLOUT_LINE)
        ):
            return True
        # The first lines may be damaged. A file with another suffix may only be quoting a log.
        has_log_suffix = path.name.lower().endswith((".jsonl", ".jsonl.zst"))
        if not has_log_suffix or head.startswith(b"["):
            return False
        return bool(_ROLLOUT_WORD.search(head) and _ROLLOUT_LINE.search(head))

    def is_side_file(self, path: Path, head: bytes) -> bool:
        return path.name == "history.jsonl" and b'"session_id"' in head and b'"ts"' in head

    def resume_command(self, chat: ChatInfo) -> list[str]:
        return [] if chat.source_id.startswith("-") else ["codex", "resume", chat.source_id]

    def read(self, reading: Reading) -> Iterator[Part]:
        from fieldterm.chatlog.sources.codex import rollout, titles

        if reading.path.name == INDEX_NAME:
            titles.read_title_index(reading)
        else:
            yield from rollout.read_rollout(reading)


def _decompressed_head(path: Path) -> bytes:
    with path.open("rb") as file:
        return open_zstd(file, lambda problem: None).read(HEAD_BYTES) or b""


READER = CodexReader()
