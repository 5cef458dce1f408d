"""The archive's speed, memory and disk, against `fr` and `rg` in the same run.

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
from measurement import FIELDTERM, Run, Table, Terminal, folder_mb, timed, watched

EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self): yield Static("empty-app")
Empty().run()
"""
ROUNDS = 3
IDLE_SECONDS = 60


def data(home: Path) -> Path:
    return home / ".local/share/fieldterm"


def fresh_index(home: Path, *arguments: object, run: Callable[..., Run] = watched) -> Run:
    shutil.rmtree(data(home), ignore_errors=True)
    return run(home, FIELDTERM, "index", *arguments)


def truth(home: Path) -> Any:
    return json.loads((home / "truth.json").read_text())


def listed(home: Path) -> dict[str, Any]:
    return {c["source_id"]: c for c in json.loads(timed(home, FIELDTERM, "list", "--json").output)}


def needles(home: Path, count: int) -> list[Any]:
    return random.Random(1).sample(truth(home), min(count, len(truth(home))))


def check_answers(home: Path, tools: bool = True) -> None:
    """Every chat's counts, and a sample of the needles, must be those of truth.json."""
    chats, counts = listed(home), ("user_turns", "tool_calls", "branches", "output_tokens")
    expected = {chat["id"]: [chat[key] for key in counts] for chat in truth(home)}
    if expected != {name: [chat[key] for key in counts] for name, chat in chats.items()}:
        raise SystemExit(f"the counts in {home} are wrong")
    for chat in needles(home, 40):
        hits = json.loads(timed(home, FIELDTERM, "search", chat["needle"], "--json").output)
        kind = chat["place"].replace("abandoned", "reply")
        right = [(chats[chat["id"]]["id"], kind)] if tools or kind != "tool" else []
        if [(hit["chat"], hit["kind"]) for hit in hits] != right:
            raise SystemExit(f"{chat['needle']} was not found rightly in {home}")


def in_turns(home: Path, ours: list[object], theirs: list[object], words: list[str]) -> list[float]:
    """The median seconds of each command over the words, run alternately."""
    pairs = [[timed(home, *command, word).seconds for command in (ours, theirs)] for word in words]
    return [median(times) for times in zip(*pairs, strict=True)]


def typing_row(table: Table, home: Path, size: str) -> None:
    script = Path(__file__).with_name("typing_latency.py")
    words = [chat["needle"] for chat in needles(home, 2)]
    times = list(json.loads(timed(home, sys.executable, script, *words).output).values())
    measured = f"{len(times)} keys; median {median(times):.0f} ms, worst {max(times):.0f} ms"
    table.row(f"Search as you type, {size}, p95", measured, quantiles(times, n=20)[-1], "ms", 50)


def index(table: Table, work: Path) -> None:
    home = corpora.logs(work / "1gb", 1000)
    peers, quick, full = [], [], []
    for _ in range(ROUNDS):
        peers.append(timed(home, "fr", "--rebuild").seconds)
        quick.append(fresh_index(home, "--quick", run=timed))
        if len(quick) == 1:
            check_answers(home, tools=False)
        full.append(fresh_index(home, run=timed))
    check_answers(home)
    peer = median(peers)
    for name, runs, target in (("`index --quick`", quick, 1.5), ("`index`", full, 4)):
        ours = median(run.seconds for run in runs)
        table.row(name, f"{ours:.1f} s; `fr --rebuild` {peer:.1f} s", ours / peer, "×", target)
    table.row("Memory, indexing 1 GB", "", fresh_index(home).peak_mb, "MB", 500)
    disk, sources = folder_mb(data(home)), folder_mb(home / ".claude")
    table.row("Disk", f"{disk:.0f} MB for {sources:.0f} MB", disk / sources, "×", 0.4)
    rare = [chat["needle"] for chat in needles(home, 21)]
    for name, words in (("a rare word", rare), ("a common word", ["the", "file", "self"] * 7)):
        ours, peer = in_turns(home, [FIELDTERM, "search"], ["fr", "--json"], words)
        measured = f"{1000 * ours:.0f} ms; `fr --json` {1000 * peer:.0f} ms"
        table.row(f"`search`, {name}", measured, ours / peer, "×", 4)
    typing_row(table, home, "1 GB")


def first_screen_row(table: Table, home: Path, size: str) -> None:
    newest = next(iter(listed(home).values()))["title"][:15]
    ours, empty = [], []
    for _ in range(7):
        with Terminal(home, FIELDTERM) as app:
            ours.append(app.seconds_until(newest))
        with Terminal(home, sys.executable, "-c", EMPTY_APP) as app:
            empty.append(app.seconds_until("empty-app"))
    measured = f"{median(ours):.2f} s; empty app {median(empty):.2f} s"
    table.row(f"First screen, {size}", measured, median(ours) / median(empty), "×", 2)


def idle_row(table: Table, home: Path, size: str) -> None:
    with Terminal(home, FIELDTERM) as app:
        app.drain(8)
        before, start = app.cpu_seconds(), time.perf_counter()
        sent = app.drain(IDLE_SECONDS)
        share = 100 * (app.cpu_seconds() - before) / (time.perf_counter() - start)
        measured = f"app and watcher; {sent} bytes drawn, {app.memory_mb():.0f} MB"
    table.row(f"Watching while idle, {size}", measured, share, "% of a core", 1)


def open_and_walk(app: Terminal, chat: str) -> tuple[float, float]:
    """The seconds to open a chat, and the median seconds from a key to its drawing."""
    app.drain(2)
    app.send(f"o{chat}")
    app.drain(0.5)
    app.send("\r")
    opening, keys = app.seconds_until("unfold"), []
    app.drain(1)
    for key in "jjjj]j]]jjkk[[" * 3 + "G" + "kkkk[k[[kkjj]k" * 3:
        app.send(key)
        keys.append(app.seconds_until(""))
        app.drain(0.05)
    return opening, median(keys)


def follow(app: Terminal, log: Path) -> float:
    """The seconds from adding a request to an open chat's log until it is drawn."""
    size = log.stat().st_size
    with log.open("r+b") as file:
        file.seek(-100_000, 2)
        record, times = json.loads(file.read().splitlines()[-1]), []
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


def app(table: Table, work: Path) -> None:
    home = corpora.logs(work / "1gb", 1000)
    timed(home, FIELDTERM, "index")
    first_screen_row(table, home, "1 GB")
    idle_row(table, home, "1 GB")
    home = corpora.logs(work / "long", 20, long_turns=4000)
    fresh_index(home)
    chats = listed(home)
    long = truth(home)[0]["id"]
    short = min(chats, key=lambda name: abs(chats[name]["user_turns"] - 20))
    results = {}
    for chat in (long, short):
        with Terminal(home, FIELDTERM) as terminal:
            results[chat] = open_and_walk(terminal, chat)
            results[chat] += (follow(terminal, next(home.rglob(f"{chat}.jsonl"))),)
    (opening, key, followed), (_, short_key, short_followed) = results[long], results[short]
    table.row(f"Opening {chats[long]['blocks']:,} blocks", "", opening, "s", 1)
    measured = f"{1000 * key:.0f} ms; {1000 * short_key:.0f} ms in {chats[short]['blocks']} blocks"
    table.row("A key in that chat", measured, key / short_key, "×", 1.5)
    table.row("Following the short chat", "", short_followed, "s", 1)
    table.row("Following the long chat", "", followed, "s", 1)


def huge(table: Table, work: Path) -> None:
    home = corpora.logs(work / "one-log", 0, long_turns=43_000)
    run = fresh_index(home)
    check_answers(home)
    measured = f"{folder_mb(home / '.claude'):.0f} MB in {run.seconds:.0f} s"
    table.row("Memory, indexing one log", measured, run.peak_mb, "MB", 500)
    with Terminal(home, FIELDTERM) as terminal:
        terminal.drain(3)
        terminal.send("\r")
        measured = f"opened in {terminal.seconds_until('unfold'):.1f} s"
        table.row("Memory, reading that log", measured, terminal.memory_mb(), "MB", 500)
    home = corpora.export_zip(work / "zip")
    run, size = fresh_index(home, home / "export.zip"), (home / "export.zip").stat().st_size / 1e6
    if len(listed(home)) != truth(home)["chats"]:
        raise SystemExit("the export lost chats")
    measured = f"{size:.0f} MB in {run.seconds:.0f} s, to {folder_mb(data(home)):.0f} MB"
    table.row("Memory, indexing an export zip", measured, run.peak_mb, "MB", 500)


def ten(table: Table, work: Path) -> None:
    small, home = corpora.logs(work / "1gb", 1000), corpora.logs(work / "10gb", 10_000)
    before, run, after = fresh_index(small), fresh_index(home), fresh_index(small)
    check_answers(home)
    one = (before.seconds + after.seconds) / 2
    table.row(
        "`index`, 10 GB", f"{run.seconds:.0f} s; 1 GB {one:.1f} s", run.seconds / one, "×", 12
    )
    table.row("Memory, indexing 10 GB", f"1 GB {after.peak_mb:.0f} MB", run.peak_mb, "MB", 500)
    words = [chat["needle"] for chat in needles(home, 9)]
    ours, peer = in_turns(home, [FIELDTERM, "search"], ["rg", "-l", home / ".claude", "-e"], words)
    measured = f"{1000 * ours:.0f} ms; `rg -l` {1000 * peer:.0f} ms"
    table.row("`search`, 10 GB: faster by", measured, peer / ours, "×", 5, at_least=True)
    typing_row(table, home, "10 GB")
    first_screen_row(table, home, "10 GB")
    idle_row(table, home, "10 GB")


def main() -> int:
    parts = {part.__name__: part for part in (index, app, huge, ten)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path, help="keeps the corpora; all of them need 22 GB")
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    args = parser.parse_args()
    if missing := [peer for peer in ("fr", "rg") if not shutil.which(peer)]:
        parser.error(f"not on the PATH: {', '.join(missing)}")
    table = Table()
    for name in args.parts:
        parts[name](table, args.work.absolute())
    return 1 if table.missed else 0


if __name__ == "__main__":
    sys.exit(main())
