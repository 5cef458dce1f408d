"""Measures the archive's speed, memory and disk use, against `fr` and `rg` in the same run.

    python benchmarks/archive.py WORK_FOLDER [index] [app] [huge] [ten]

docs/performance.md has the method and the figures.
"""

import argparse
import json
import random
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median, quantiles
from typing import Any

import corpora
from measurement import FIELDTERM, Run, Table, Terminal, folder_mb, run_timed, run_with_peak_memory

EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self): yield Static("empty-app")
Empty().run()
"""
IDLE_SECONDS = 60


def data_folder(home: Path) -> Path:
    return home / ".local/share/fieldterm"


def fresh_index(
    home: Path, *arguments: object, run: Callable[..., Run] = run_with_peak_memory
) -> Run:
    shutil.rmtree(data_folder(home), ignore_errors=True)
    return run(home, FIELDTERM, "index", *arguments)


def truth(home: Path) -> Any:
    """The right answers, which were written with the corpus."""
    return json.loads((home / "truth.json").read_text())


def listed_chats(home: Path) -> dict[str, Any]:
    """The output of `list --json`, by the source's id."""
    chats = json.loads(run_timed(home, FIELDTERM, "list", "--json").output)
    return {chat["source_id"]: chat for chat in chats}


def sample_chats(home: Path, count: int) -> list[Any]:
    """Some chats of the truth. Each has a needle: a word that occurs in exactly one block."""
    return random.Random(1).sample(truth(home), min(count, len(truth(home))))


def check_answers(home: Path, tools: bool = True) -> None:
    """Every chat's counts, and a sample of the needles, must be those of truth.json."""
    chats = listed_chats(home)
    counts = ("user_turns", "tool_calls", "branches", "output_tokens")
    expected = {chat["id"]: [chat[key] for key in counts] for chat in truth(home)}
    if expected != {name: [chat[key] for key in counts] for name, chat in chats.items()}:
        raise SystemExit(f"the counts in {home} are wrong")
    for chat in sample_chats(home, 40):
        hits = json.loads(run_timed(home, FIELDTERM, "search", chat["needle"], "--json").output)
        kind = chat["place"].replace("abandoned", "reply")
        is_searchable = tools or kind != "tool"
        expected_hits = [(chats[chat["id"]]["id"], kind)] if is_searchable else []
        if [(hit["chat"], hit["kind"]) for hit in hits] != expected_hits:
            raise SystemExit(f"{chat['needle']} gave the wrong hits in {home}")


def compare_commands(
    home: Path, ours: list[object], theirs: list[object], words: list[str]
) -> list[float]:
    """The median seconds of each command over the words, run alternately."""
    pairs = [
        [run_timed(home, *command, word).seconds for command in (ours, theirs)] for word in words
    ]
    return [median(times) for times in zip(*pairs, strict=True)]


def add_typing_row(table: Table, home: Path, size: str) -> None:
    script = Path(__file__).with_name("typing_latency.py")
    words = [chat["needle"] for chat in sample_chats(home, 2)]
    times = list(json.loads(run_timed(home, sys.executable, script, *words).output).values())
    measured = f"{len(times)} keys; median {median(times):.0f} ms, worst {max(times):.0f} ms"
    table.add_row(
        f"Search as you type, {size}, p95", measured, quantiles(times, n=20)[-1], "ms", 50
    )


def measure_index(table: Table, work: Path) -> None:
    """The memory and disk for 1 GB, and searching it. indexing.py times the indexing."""
    home = corpora.claude_logs(work / "1gb", 1000)
    fresh_index(home, "--quick", run=run_timed)
    check_answers(home, tools=False)
    run_timed(home, "fr", "--rebuild")
    table.add_row("Memory, indexing 1 GB", "", fresh_index(home).peak_mb, "MB", 500)
    check_answers(home)
    disk, sources = folder_mb(data_folder(home)), folder_mb(home / ".claude")
    table.add_row("Disk", f"{disk:.0f} MB for {sources:.0f} MB", disk / sources, "×", 0.4)
    rare = [chat["needle"] for chat in sample_chats(home, 21)]
    for name, words in (("a rare word", rare), ("a common word", ["the", "file", "self"] * 7)):
        ours, peer = compare_commands(home, [FIELDTERM, "search"], ["fr", "--json"], words)
        measured = f"{1000 * ours:.0f} ms; `fr --json` {1000 * peer:.0f} ms"
        table.add_row(f"`search`, {name}", measured, ours / peer, "×", 4)
    add_typing_row(table, home, "1 GB")


def add_first_screen_row(table: Table, home: Path, size: str) -> None:
    newest = next(iter(listed_chats(home).values()))["title"][:15]
    ours, empty = [], []
    for _ in range(7):
        with Terminal(home, FIELDTERM) as app:
            ours.append(app.seconds_until(newest))
        with Terminal(home, sys.executable, "-c", EMPTY_APP) as app:
            empty.append(app.seconds_until("empty-app"))
    measured = f"{median(ours):.2f} s; empty app {median(empty):.2f} s"
    table.add_row(f"First screen, {size}", measured, median(ours) / median(empty), "×", 2)


def add_idle_row(table: Table, home: Path, size: str) -> None:
    with Terminal(home, FIELDTERM) as app:
        app.drain(8)
        before, start = app.cpu_seconds(), time.perf_counter()
        sent = app.drain(IDLE_SECONDS)
        share = 100 * (app.cpu_seconds() - before) / (time.perf_counter() - start)
        measured = f"app and watcher; {sent} bytes drawn, {app.memory_mb():.0f} MB"
    table.add_row(f"Watching while idle, {size}", measured, share, "% of a core", 1)


def time_open_and_keys(app: Terminal, chat: str) -> tuple[float, float]:
    """The seconds to open a chat, and the median seconds from a key to its drawing."""
    app.drain(2)
    app.send(f"o{chat}")
    app.drain(0.5)
    app.send("\r")
    opening = app.seconds_until("unfold")
    keys = []
    app.drain(1)
    for key in "jjjj]j]]jjkk[[" * 3 + "G" + "kkkk[k[[kkjj]k" * 3:
        app.send(key)
        keys.append(app.seconds_until(""))
        app.drain(0.05)
    return opening, median(keys)


def time_following(app: Terminal, log: Path) -> float:
    """The seconds from adding a request to an open chat's log until it is drawn."""
    size = log.stat().st_size
    with log.open("r+b") as file:
        file.seek(-100_000, 2)
        record = json.loads(file.read().splitlines()[-1])
        times = []
        app.send("G")
        try:
            for number in range(7):
                app.drain(0.7 + number / 23)
                message = {"role": "user", "content": f"appended{number}word"}
                record |= {"type": "user", "message": message}
                record |= {"parentUuid": record["uuid"], "uuid": f"appended-{number}"}
                file.write(json.dumps(record).encode() + b"\n")
                file.flush()
                app.send("")
                times.append(app.seconds_until(message["content"]))
        finally:
            file.truncate(size)
    return median(times)


def measure_app(table: Table, work: Path) -> None:
    """Starting the app, leaving it idle, and reading a long chat in it."""
    home = corpora.claude_logs(work / "1gb", 1000)
    run_timed(home, FIELDTERM, "index")
    add_first_screen_row(table, home, "1 GB")
    add_idle_row(table, home, "1 GB")
    home = corpora.claude_logs(work / "long", 20, long_turns=4000)
    fresh_index(home)
    chats = listed_chats(home)
    long = truth(home)[0]["id"]
    short = min(chats, key=lambda name: abs(chats[name]["user_turns"] - 20))
    results = {}
    for chat in (long, short):
        with Terminal(home, FIELDTERM) as terminal:
            opening, key = time_open_and_keys(terminal, chat)
            results[chat] = (
                opening,
                key,
                time_following(terminal, next(home.rglob(f"{chat}.jsonl"))),
            )
    opening, key, followed = results[long]
    _, short_key, short_followed = results[short]
    table.add_row(f"Opening {chats[long]['blocks']:,} blocks", "", opening, "s", 1)
    measured = f"{1000 * key:.0f} ms; {1000 * short_key:.0f} ms in {chats[short]['blocks']} blocks"
    table.add_row("A key in that chat", measured, key / short_key, "×", 1.5)
    table.add_row("Following the short chat", "", short_followed, "s", 1)
    table.add_row("Following the long chat", "", followed, "s", 1)


def measure_huge_files(table: Table, work: Path) -> None:
    """The memory that one very long log, and one large export, need."""
    home = corpora.claude_logs(work / "one-log", 0, long_turns=43_000)
    run = fresh_index(home)
    check_answers(home)
    measured = f"{folder_mb(home / '.claude'):.0f} MB in {run.seconds:.0f} s"
    table.add_row("Memory, indexing one log", measured, run.peak_mb, "MB", 500)
    with Terminal(home, FIELDTERM) as terminal:
        terminal.drain(3)
        terminal.send("\r")
        measured = f"opened in {terminal.seconds_until('unfold'):.1f} s"
        table.add_row("Memory, reading that log", measured, terminal.memory_mb(), "MB", 500)
    home = corpora.export_zip(work / "zip")
    run = fresh_index(home, home / "export.zip")
    size = (home / "export.zip").stat().st_size / 1e6
    if len(listed_chats(home)) != truth(home)["chats"]:
        raise SystemExit("the export lost chats")
    measured = f"{size:.0f} MB in {run.seconds:.0f} s, to {folder_mb(data_folder(home)):.0f} MB"
    table.add_row("Memory, indexing an export zip", measured, run.peak_mb, "MB", 500)


def measure_ten_gigabytes(table: Table, work: Path) -> None:
    small, home = (
        corpora.claude_logs(work / "1gb", 1000),
        corpora.claude_logs(work / "10gb", 10_000),
    )
    before = fresh_index(small)
    run = fresh_index(home)
    after = fresh_index(small)
    check_answers(home)
    small_seconds = (before.seconds + after.seconds) / 2
    table.add_row(
        "`index`, 10 GB",
        f"{run.seconds:.0f} s; 1 GB {small_seconds:.1f} s",
        run.seconds / small_seconds,
        "×",
        12,
    )
    table.add_row("Memory, indexing 10 GB", f"1 GB {after.peak_mb:.0f} MB", run.peak_mb, "MB", 500)
    words = [chat["needle"] for chat in sample_chats(home, 9)]
    ours, peer = compare_commands(
        home, [FIELDTERM, "search"], ["rg", "-l", home / ".claude", "-e"], words
    )
    measured = f"{1000 * ours:.0f} ms; `rg -l` {1000 * peer:.0f} ms"
    table.add_row("`search`, 10 GB: faster by", measured, peer / ours, "×", 5, at_least=True)
    add_typing_row(table, home, "10 GB")
    add_first_screen_row(table, home, "10 GB")
    add_idle_row(table, home, "10 GB")


def main() -> int:
    parts = {
        "index": measure_index,
        "app": measure_app,
        "huge": measure_huge_files,
        "ten": measure_ten_gigabytes,
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path, help="keeps the corpora; all of them need 22 GB")
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    args = parser.parse_args()
    if missing := [peer for peer in ("fr", "rg") if not shutil.which(peer)]:
        parser.error(f"not on the PATH: {', '.join(missing)}")
    table = Table()
    for name in args.parts:
        parts[name](table, args.work.absolute())
    return table.exit_code


if __name__ == "__main__":
    sys.exit(main())
