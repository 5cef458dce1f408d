"""Checks that everything in some Claude Code logs is in the archive, exactly once.

    python benchmarks/completeness.py FOLDER_OF_LOGS

It counts from the raw files by simple rules of its own, which share no code with the reader, and
compares each chat's texts with the archive's. The archive is a temporary one. Exits 1 on any
difference.
"""

import argparse
import json
import re
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.tool_text import RESULT_MARK

TYPED = ("prompts", "mid-turn messages", "reasons for refusing", "answers")
ROWS = (*TYPED, "replies", "calls", "results")
PROGRAM_TEXT = re.compile(
    r"<(local-command|bash-std|ide_|system-reminder|\w+-notification)"
    r"|\[Request interrupted|Operation stopped by hook"
)
Texts = dict[str, Counter[str]]
"""For each row of the table, how often each text occurs."""


@dataclass
class Row:
    in_logs: int = 0
    missing: int = 0
    extra: int = 0


def records(path: Path) -> Iterator[dict[str, Any]]:
    """The records of a log. One line may hold two."""
    decoder = json.JSONDecoder()
    for line in path.read_text(errors="replace").split("\n"):
        while line := line.strip():
            try:
                record, end = decoder.raw_decode(line)
            except ValueError:
                break
            yield record
            line = line[end:]


def items(content: Any) -> list[dict[str, Any]]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def text_of(content: Any) -> str:
    return "\n".join(item.get("text", "") for item in items(content))


def as_typed(text: str) -> str:
    """The text as the user typed it, or empty if a program wrote it."""
    text = text.strip()
    if name := re.search(r"<command-name>(.*?)</command-name>", text):
        arguments = re.search(r"<command-args>(.*?)</command-args>", text, re.S)
        return f"{name[1]} {arguments[1].strip() if arguments else ''}".strip()
    if shell := re.fullmatch(r"<bash-input>(.*)</bash-input>", text, re.S):
        return f"!{shell[1]}"
    return "" if PROGRAM_TEXT.match(text) else text


class LogCounter:
    """Counts the texts in the records of one log."""

    def __init__(self) -> None:
        self.found: Texts = defaultdict(Counter)
        self._seen_ids: set[str | None] = set()
        self._queue: list[str] = []
        self._reply_id = ""
        self._refusals: set[tuple[str, str]] = set()

    def add(self, record: dict[str, Any]) -> None:
        if record["type"] == "queue-operation":
            self._add_queue_operation(record)
        if record.get("uuid") in self._seen_ids:
            return
        if record.get("isMeta") or record.get("isCompactSummary"):
            return
        self._seen_ids.add(record.get("uuid"))
        message = record.get("message") or {}
        if record.get("subtype") == "local_command":
            message = record
        if record["type"] == "assistant":
            self._add_reply(message)
        else:
            self._add_user_message(message)
        details = record.get("toolUseResult")
        if isinstance(details, dict) and "answers" in details:
            self._count("answers", "\n".join(details["answers"].values()))

    def _count(self, row: str, text: str) -> None:
        if text:
            self.found[row][text] += 1

    def _add_queue_operation(self, record: dict[str, Any]) -> None:
        if record["operation"] == "enqueue":
            self._queue.append(as_typed(text_of(record.get("content"))))
        elif self._queue:
            text = self._queue.pop(0)
            if record["operation"] == "remove":
                self._count("mid-turn messages", text)

    def _add_reply(self, message: dict[str, Any]) -> None:
        for item in items(message.get("content")):
            self._reply_id = message["id"]
            if item["type"] == "tool_use":
                self._count("calls", item["name"])
            elif item["type"] == "text" and message["model"] != "<synthetic>":
                self._count("replies", item["text"].strip())

    def _add_user_message(self, message: dict[str, Any]) -> None:
        typed = []
        for item in items(message.get("content")):
            if item["type"] == "text":
                typed.append(as_typed(item["text"]))
            elif item["type"] == "tool_result":
                self._add_result(item)
        self._count("prompts", "\n\n".join(filter(None, typed)))

    def _add_result(self, result: dict[str, Any]) -> None:
        self._count("results", "result")
        reason = text_of(result.get("content")).partition("the user said:\n")[2].strip()
        if not result.get("is_error") or reason.startswith("The user wants to clarify"):
            return
        # A reason is typed once, but is repeated for each call of the reply that it refuses.
        if (self._reply_id, reason) not in self._refusals:
            self._refusals.add((self._reply_id, reason))
            self._count("reasons for refusing", reason)


def count_log(path: Path) -> Texts:
    counter = LogCounter()
    for record in records(path):
        counter.add(record)
    return counter.found


def count_chat(chat: Chat) -> Texts:
    found: Texts = defaultdict(Counter)
    for block in chat.blocks():
        if block.tool:
            if block.tool.name != "unknown":
                found["calls"][block.tool.name] += 1
            if RESULT_MARK in block.text:
                found["results"]["result"] += 1
        elif block.kind == "user" and block.text:
            found["typed"][block.text] += 1
        elif block.kind == "reply":
            found["replies"][block.text] += 1
    return found


def compare(archive: Archive) -> dict[str, Row]:
    """Compare each chat with its log. A `user` block that nobody typed is an extra prompt."""
    rows = {name: Row() for name in ROWS}
    for info in archive.chats():
        logged, stored = count_log(Path(info.path)), count_chat(archive.load(info.id))
        for name, row in rows.items():
            unmatched = stored["typed" if name in TYPED else name]
            row.in_logs += logged[name].total()
            row.missing += (logged[name] - unmatched).total()
            unmatched -= logged[name]
            if name not in TYPED:
                row.extra += unmatched.total()
        rows["prompts"].extra += stored["typed"].total()
    return rows


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("logs", type=Path)
    logs = parser.parse_args().logs
    with tempfile.TemporaryDirectory() as folder, Archive.open(Path(folder)) as archive:
        index(archive, [logs], quick=True)
        rows, chats = compare(archive), archive.chats()
    print("| | In the logs | Missing | Extra |\n|---|---|---|---|")
    for name, row in rows.items():
        print(f"| {name.capitalize()} | {row.in_logs:,} | {row.missing} | {row.extra} |")
    branched = [chat for chat in chats if chat.branches > 1]
    print(f"\n{len(branched)} of {len(chats)} chats have branches.")
    return 1 if any(row.missing or row.extra for row in rows.values()) else 0


if __name__ == "__main__":
    sys.exit(main())
