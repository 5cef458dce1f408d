"""Measures opening and following a very long chat in the app, against a short one in the same run.

    python benchmarks/long_chat.py WORK_FOLDER [--blocks 1000000]

docs/performance.md has the method and the figures.
"""

import argparse
import json
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Any

import long_log
from archive import check_answers, fresh_index, listed_chats, truth
from measurement import FIELDTERM, Table, Terminal

SHORT_BLOCKS = 300
OPENINGS = 5
NEW_LINES = 9


def write_logs_once(home: Path, blocks: int) -> None:
    if not (home / "truth.json").exists():
        home.mkdir(parents=True, exist_ok=True)
        long_log.write_logs(home, blocks, SHORT_BLOCKS)


def time_opening(app: Terminal, chat: str) -> float:
    app.send(f"o{chat}")
    app.drain(0.4)
    app.send("\r")
    seconds = app.seconds_until("unfold")
    app.drain(0.3)
    return seconds


def add_request(log: Path, text: str) -> None:
    with log.open("r+b") as file:
        file.seek(max(0, log.stat().st_size - 100_000))
        record = json.loads(file.read().splitlines()[-1])
        record |= {"type": "user", "message": {"role": "user", "content": text}}
        record |= {"parentUuid": record["uuid"], "uuid": text}
        file.write(json.dumps(record).encode() + b"\n")


def time_new_lines(app: Terminal, home: Path, chat: dict[str, Any]) -> list[float]:
    """The lines stay in the log, so the chat's right answers are updated."""
    log = next(home.rglob(f"{chat['id']}.jsonl"))
    app.send("G")
    times = []
    for number in range(NEW_LINES):
        app.drain(0.6 + number / 43)  # Uneven, so that lines meet the polling at every phase.
        text = f"added{time.time_ns()}"
        add_request(log, text)
        app.send("")
        chat["user_turns"] += 1
        times.append(app.seconds_until(text))
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path, help="keeps the logs and the archive, about 2 GB")
    parser.add_argument("--blocks", type=int, default=1_000_000)
    args = parser.parse_args()
    home = args.work.absolute()
    write_logs_once(home, args.blocks)
    indexing = fresh_index(home)
    chats = long, short = truth(home)
    openings, new_lines, memory = defaultdict(list), {}, 0.0
    try:
        with Terminal(home, FIELDTERM) as app:
            app.seconds_until("project")
            app.drain(2)
            time_opening(app, short["id"])  # The first opening also imports the reader.
            for _ in range(OPENINGS):
                for chat in chats:
                    app.send("q")
                    app.drain(0.3)
                    openings[chat["id"]].append(time_opening(app, chat["id"]))
                    memory = max(memory, app.memory_mb())
            for chat in chats:
                app.send("q")
                app.drain(0.3)
                time_opening(app, chat["id"])
                new_lines[chat["id"]] = time_new_lines(app, home, chat)
                memory = max(memory, app.memory_mb())
            app.send("q")  # Otherwise the next run would start in the reader.
            app.drain(2)
    finally:
        (home / "truth.json").write_text(json.dumps(chats))
    check_answers(home)

    table = Table()
    blocks = {name: chat["blocks"] for name, chat in listed_chats(home).items()}
    for work, times in (("Opening", openings), ("A new line in", new_lines)):
        ours, base = median(times[long["id"]]), median(times[short["id"]])
        measured = f"{1000 * ours:.0f} ms; {1000 * base:.0f} ms for {blocks[short['id']]} blocks"
        table.add_row(f"{work} {blocks[long['id']]:,} blocks", measured, ours / base, "×", 2)
    table.add_row("Memory, reading that chat", "app and watcher", memory, "MB", 250)
    table.add_row("Memory, indexing it", f"{indexing.seconds:.0f} s", indexing.peak_mb, "MB", 500)
    return table.exit_code


if __name__ == "__main__":
    sys.exit(main())
