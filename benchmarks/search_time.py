"""Measures the whole `fieldterm search` process: against `fr`, and as the archive grows.

    python benchmarks/search_time.py peer HOME_FOLDER
    python benchmarks/search_time.py growth WORK_FOLDER [--full-size]

Run it from an installed wheel. docs/performance.md has the method and the figures.
"""

import argparse
import json
import resource
import sys
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import corpora
from archive import sample_chats
from measurement import FIELDTERM, Table, run_timed

WORDS = ["checkpoint", "rebase", "worktree", "test", "migration"]
CHATS_IN_1_GB = 1904
CHATS_IN_10_GB = 19_700
ONLY_LIBRARIES = """
import argparse, os, sqlite3, sys
sys.modules["typing_extensions"] = None
import msgspec, platformdirs, zstandard
os._exit(0)
"""


@dataclass
class Times:
    wall: float
    cpu: float

    def __str__(self) -> str:
        return f"{1000 * self.wall:.0f} ms ({1000 * self.cpu:.0f} of CPU)"


def timed(home: Path, *command: object, expected: str = "") -> Times:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run = run_timed(home, *command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if expected not in run.output.lower():
        raise SystemExit(f"{command} did not find '{expected}' in {home}")
    return Times(run.seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def medians(rounds: int, runs: Sequence[Callable[[int], Times]]) -> list[Times]:
    """Call each of these in turn with the number of the round. The first round only warms up."""
    results = [[run(number) for run in runs] for number in range(rounds + 1)][1:]
    return [
        Times(median(each.wall for each in column), median(each.cpu for each in column))
        for column in zip(*results, strict=True)
    ]


def add_ratio(table: Table, work: str, ours: Times, other: Times, target: float) -> None:
    measured = f"{ours} against {other}; {ours.cpu / other.cpu:.2f} × by CPU time"
    table.add_row(work, measured, ours.wall / other.wall, "×", target)


def measure_peer(table: Table, home: Path, rounds: int) -> None:
    run_timed(home, FIELDTERM, "index")
    run_timed(home, "fr", "--rebuild")

    def with_word(*command: str) -> Callable[[int], Times]:
        return lambda number: timed(home, *command, WORDS[number % len(WORDS)])

    peer, ours, libraries, python = medians(
        rounds,
        [
            with_word("fr", "--json"),
            with_word(FIELDTERM, "search", "--json"),
            with_word(sys.executable, "-c", ONLY_LIBRARIES),
            with_word(sys.executable, "-c", "pass"),
        ],
    )
    add_ratio(table, "`search --json`", ours, peer, 3)
    add_ratio(table, "Python, importing only its libraries", libraries, peer, 3)
    add_ratio(table, "Python, doing nothing", python, peer, 3)


def search_rare(home: Path, needles: list[str], number: int) -> Times:
    needle = needles[number % len(needles)]
    return timed(home, FIELDTERM, "search", needle, expected=needle)


def search_common(home: Path, number: int) -> Times:
    word = ("the", "file", "object")[number % 3]
    return timed(home, FIELDTERM, "search", word, expected=word)


def search_new_line(home: Path, logs: list[Path], number: int) -> Times:
    """Add a request to an old log, and find it at once."""
    log, word = logs[number], f"new{uuid.uuid4().hex}"
    original = log.read_bytes()
    record = json.loads(original.splitlines()[-1])
    record |= {"type": "user", "message": {"role": "user", "content": word}}
    record |= {"parentUuid": record["uuid"], "uuid": str(uuid.uuid4())}
    with log.open("a") as file:
        file.write(json.dumps(record) + "\n")
    try:
        return timed(home, FIELDTERM, "search", word, expected=word)
    finally:
        log.write_bytes(original)


def measure_growth(table: Table, homes: list[Path], rounds: int) -> None:
    rare, common, new_line = [], [], []
    for home in homes:
        run_timed(home, FIELDTERM, "index")
        needles = [chat["needle"] for chat in sample_chats(home, rounds)]
        oldest_first = sorted(home.glob(".claude/*/*/*.jsonl"), key=lambda log: log.stat().st_mtime)
        rare.append(partial(search_rare, home, needles))
        common.append(partial(search_common, home))
        new_line.append(partial(search_new_line, home, oldest_first))
    for work, runs, count in (
        ("A rare word", rare, rounds),
        ("A common word", common, rounds),
        ("A line just added to an old log", new_line, min(rounds, 5)),
    ):
        small, large = medians(count, runs)
        add_ratio(table, work, large, small, 1.5)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["peer", "growth"])
    parser.add_argument("folder", type=Path, help="a scratch home with logs, or one for corpora")
    parser.add_argument("--full-size", action="store_true", help="1 GB and 10 GB, not short chats")
    parser.add_argument("--rounds", type=int, default=30)
    args = parser.parse_args()
    folder, table = args.folder.absolute(), Table()
    if args.part == "peer":
        measure_peer(table, folder, args.rounds)
    elif args.full_size:
        homes = [corpora.claude_logs(folder / f"{size}gb", 1000 * size) for size in (1, 10)]
        measure_growth(table, homes, args.rounds)
    else:
        counts = CHATS_IN_1_GB, CHATS_IN_10_GB
        homes = [corpora.short_logs(folder / f"{count}-files", count) for count in counts]
        measure_growth(table, homes, args.rounds)
    return table.exit_code


if __name__ == "__main__":
    sys.exit(main())
