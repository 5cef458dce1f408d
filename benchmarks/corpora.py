"""The benchmarks' inputs. Each is a home folder that is written once and kept."""

import json
import random
import re
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

from make_corpus import START, Chat, Text

_MAKE_CORPUS = Path(__file__).with_name("make_corpus.py")
# The first digits of a UUID, and the start of an id of a response, a request or a tool call.
_START_OF_ID = re.compile(
    rb"[0-9a-f]{3}(?=[0-9a-f]{5}-[0-9a-f]{4}-[0-9a-f]{4}-)|(?<=msg_|req_)\w{3}|(?<=toolu_)\w{3}"
)


def _write_once(home: Path, write: Callable[[], object]) -> Path:
    if not (home / "truth.json").exists():
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir(parents=True)
        print(f"writing {home}", file=sys.stderr)
        write()
    return home


def claude_logs(home: Path, mb: int, long_turns: int = 0) -> Path:
    """Claude Code logs of this size, and with `long_turns`, one chat of that many turns."""
    command = [sys.executable, _MAKE_CORPUS, home, f"--mb={mb}", f"--long-turns={long_turns}"]
    return _write_once(home, lambda: subprocess.run(command, check=True, stdout=sys.stderr))


def short_logs(home: Path, count: int) -> Path:
    """Claude Code logs of one short turn each, which are as many files as a far larger corpus."""

    def write() -> None:
        text, chats = Text(random.Random(1)), []
        for number in range(count):
            chat = Chat(text, f"project{number % 24}", START + timedelta(hours=number % 8000))
            chat.id, needle = chat.new_id(), f"zq{text.rng.getrandbits(40):x}"
            chat.record("user", {"role": "user", "content": text.prose(120)})
            chat.answer({"type": "text", "text": f"{text.prose(120)} {needle}"})
            folder = home / ".claude/projects" / f"-home-dev-{chat.project}"
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{chat.id}.jsonl").write_text("\n".join(chat.lines) + "\n", "utf-8")
            chats.append({"id": chat.id, "needle": needle})
        (home / "truth.json").write_text(json.dumps(chats))

    return _write_once(home, write)


def copied_logs(home: Path, logs: Path, copies: int) -> Path:
    """Copies of a folder of real Claude Code projects. No two copies share an id."""

    def write() -> None:
        paths = sorted(logs.rglob("*.jsonl"))
        for path in paths:
            name_parts = _START_OF_ID.split(path.name.encode())
            text_parts = _START_OF_ID.split(path.read_bytes())
            folder = home / ".claude/projects" / path.parent.name
            folder.mkdir(parents=True, exist_ok=True)
            for number in range(copies):
                new_start = b"%03x" % number
                (folder / new_start.join(name_parts).decode()).write_bytes(
                    new_start.join(text_parts)
                )
        (home / "truth.json").write_text(json.dumps({"chats": copies * len(paths)}))

    return _write_once(home, write)


def linked_logs(home: Path, corpus: Path, times: int) -> Path:
    """Links that show each log of a corpus as several chats. They take next to no disk."""

    def write() -> None:
        paths = sorted((corpus / ".claude").rglob("*.jsonl"))
        for path in paths:
            for number in range(times):
                folder = home / ".claude/projects" / f"{path.parent.name}-{number}"
                folder.mkdir(parents=True, exist_ok=True)
                (folder / f"{number:03x}{path.name[3:]}").symlink_to(path)
        (home / "truth.json").write_text(json.dumps({"chats": times * len(paths)}))

    return _write_once(home, write)


def export_zip(home: Path, chats: int = 8000, turns: int = 10) -> Path:
    """A ChatGPT export of 3 GB. Like a real one, it is mostly pictures that its chats show."""

    def write() -> None:
        rng = random.Random(1)
        text = Text(rng)
        with zipfile.ZipFile(home / "export.zip", "w", zipfile.ZIP_DEFLATED) as export:
            with export.open("conversations.json", "w", force_zip64=True) as member:
                for number in range(chats):
                    member.write(b"," if number else b"[")
                    member.write(json.dumps(_conversation(number, turns, text)).encode())
                member.write(b"]")
            for number in range(0, chats, 3):
                picture = b"\x89PNG\r\n\x1a\n" + rng.randbytes(rng.randint(100_000, 2_200_000))
                export.writestr(f"file-{number:08}-picture.png", picture, zipfile.ZIP_STORED)
        (home / "truth.json").write_text(json.dumps({"chats": chats}))

    return _write_once(home, write)


def _conversation(number: int, turns: int, text: Text) -> dict[str, object]:
    mapping, parent = {}, None
    for step in range(2 * turns):
        is_reply = step % 2 == 1
        parts: list[object] = [text.markdown() if is_reply else text.prose(120)]
        if step == 0 and number % 3 == 0:
            pointer = f"file-service://file-{number:08}"
            parts.append({"content_type": "image_asset_pointer", "asset_pointer": pointer})
        message = {
            "author": {"role": "assistant" if is_reply else "user"},
            "create_time": 1.7e9 + 3600 * number + step,
            "content": {"content_type": "multimodal_text", "parts": parts},
        }
        node = f"{number}-{step}"
        mapping[node] = {"id": node, "parent": parent, "message": message}
        parent = node
    return {
        "id": f"{number:08}",
        "title": text.prose(20),
        "current_node": parent,
        "mapping": mapping,
    }
