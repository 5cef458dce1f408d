"""Whether all that Claude Code logs hold is in the archive, once.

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


@dataclass
class Row:
    in_logs: int = 0
    missing: int = 0
    extra: int = 0


def records(path: Path) -> Iterator[dict[str, Any]]:
    """A line may hold two records."""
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
    text = text.strip()
    if name := re.search(r"<command-name>(.*?)</command-name>", text):
        arguments = re.search(r"<command-args>(.*?)</command-args>", text, re.S)
        return f"{name[1]} {arguments[1].strip() if arguments else ''}".strip()
    if shell := re.fullmatch(r"<bash-input>(.*)</bash-input>", text, re.S):
        return f"!{shell[1]}"
    return "" if PROGRAM_TEXT.match(text) else text


def count_log(path: Path) -> Texts:
    found: Texts = defaultdict(Counter)
    seen, queue, refusals, reply = set(), [], set(), ""
    for record in records(path):
        if record["type"] == "queue-operation":
            if record["operation"] == "enqueue":
                queue.append(as_typed(text_of(record.get("content"))))
            elif queue and (text := queue.pop(0)) and record["operation"] == "remove":
                found["mid-turn messages"][text] += 1
        if record.get("uuid") in seen or record.get("isMeta") or record.get("isCompactSummary"):
            continue
        seen.add(record.get("uuid"))
        message = record.get("message") or {}
        if record.get("subtype") == "local_command":
            message = record
        typed = []
        for item in items(message.get("content")):
            if record["type"] == "assistant":
                reply = message["id"]
                if item["type"] == "tool_use":
                    found["calls"][item["name"]] += 1
                elif item["type"] == "text" and message["model"] != "<synthetic>":
                    found["replies"][item["text"].strip()] += 1
            elif item["type"] == "text":
                typed.append(as_typed(item["text"]))
            elif item["type"] == "tool_result":
                found["results"]["result"] += 1
                reason = text_of(item.get("content")).partition("the user said:\n")[2].strip()
                if item.get("is_error") and not reason.startswith("The user wants to clarify"):
                    found["reasons for refusing"][reason] += (reply, reason) not in refusals
                    refusals.add((reply, reason))
        found["prompts"]["\n\n".join(filter(None, typed))] += 1
        if isinstance(details := record.get("toolUseResult"), dict) and "answers" in details:
            found["answers"]["\n".join(details["answers"].values())] += 1
    for texts in found.values():
        del texts[""]
    return found


def count_chat(chat: Chat) -> Texts:
    found: Texts = defaultdict(Counter)
    for block in chat.blocks():
        if block.tool:
            found["calls"][block.tool.name] += block.tool.name != "unknown"
            found["results"]["result"] += RESULT_MARK in block.text
        elif block.kind == "user" and block.text:
            found["typed"][block.text] += 1
        elif block.kind == "reply":
            found["replies"][block.text] += 1
    return found


def compare(archive: Archive) -> dict[str, Row]:
    """Text in a `user` block that nobody typed counts as an extra prompt."""
    rows = {name: Row() for name in ROWS}
    for info in archive.chats():
        logged, stored = count_log(Path(info.path)), count_chat(archive.load(info.id))
        for name, row in rows.items():
            held = stored["typed" if name in TYPED else name]
            row.in_logs += logged[name].total()
            row.missing += (logged[name] - held).total()
            held -= logged[name]
            if name not in TYPED:
                row.extra += held.total()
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
    print(f"\n{sum(chat.branches > 1 for chat in chats)} of {len(chats)} chats have branches.")
    return int(any(row.missing or row.extra for row in rows.values()))


if __name__ == "__main__":
    sys.exit(main())
