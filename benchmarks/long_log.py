"""Writes a home folder with one very long Claude Code log and one short one, in short blocks."""

import json
import random
from pathlib import Path

from make_corpus import START, Chat, Text

_MEDIAN_CHARS = 40


class _ShortText(Text):
    def _random_stretch(self, text: str, median: int) -> str:
        return super()._random_stretch(text, min(median, _MEDIAN_CHARS))


def write_logs(home: Path, blocks: int, short_blocks: int) -> None:
    text = _ShortText(random.Random(1))
    chats = [_write_log(home, text, size) for size in (blocks, short_blocks)]
    (home / "truth.json").write_text(json.dumps(chats))


def _write_log(home: Path, text: Text, blocks: int) -> dict[str, object]:
    """Write at least this many blocks. A needle is in a request in the middle."""
    chat = Chat(text, "project", START)
    chat.id = chat.new_id()
    needle = f"zq{text.rng.getrandbits(40):x}"
    path = home / ".claude/projects/-home-dev-project" / f"{chat.id}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    records = 0
    has_needle = False
    with path.open("w", encoding="utf-8") as log:
        # A call and its result are two records, and one block.
        while (written := records - chat.counts["tool_calls"]) < blocks:
            if not has_needle and written >= blocks // 2:
                chat.turn(user=needle)
                has_needle = True
            elif written and text.rng.random() < 0.05:
                chat.rewound_turn()
            else:
                chat.turn()
            log.write("\n".join(chat.lines) + "\n")
            records += len(chat.lines)
            chat.lines.clear()
    return dict(id=chat.id, bytes=path.stat().st_size, needle=needle, place="user", **chat.counts)
