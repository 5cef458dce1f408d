"""Measures indexing against `fr --rebuild`, and the app's first start, each in the same run.

    python benchmarks/indexing.py WORK_FOLDER real --logs REAL_LOGS
    python benchmarks/indexing.py WORK_FOLDER synthetic
    python benchmarks/indexing.py WORK_FOLDER first-start

docs/performance.md has the method and the figures.
"""

import argparse
import resource
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

import corpora
from archive import EMPTY_APP, check_answers, data_folder, listed_chats, truth
from measurement import FIELDTERM, Table, Terminal, folder_mb, run_timed


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.cpu_seconds:.2f} s of CPU"


def cost_of(home: Path, *command: object) -> Cost:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = run_timed(home, *command).seconds
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Cost(seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def median_cost(costs: list[Cost]) -> Cost:
    return Cost(*map(median, zip(*costs, strict=True)))


@contextmanager
def home_with(corpus: Path) -> Iterator[Path]:
    """An empty home folder that links to a corpus, whose own archive is then left alone."""
    with tempfile.TemporaryDirectory(dir=corpus.parent) as folder:
        for name in (".claude", "truth.json"):
            Path(folder, name).symlink_to(corpus / name)
        yield Path(folder)


def measure_indexing(table: Table, home: Path, rounds: int, quick_target: float) -> None:
    """Leaves a full index in the home folder."""
    peers, quick, second, full = [], [], [], []
    for _ in range(rounds):
        peers.append(cost_of(home, "fr", "--rebuild"))
        shutil.rmtree(data_folder(home), ignore_errors=True)
        full.append(cost_of(home, FIELDTERM, "index"))
        shutil.rmtree(data_folder(home))
        quick.append(cost_of(home, FIELDTERM, "index", "--quick"))
        second.append(cost_of(home, FIELDTERM, "index"))
    peer = median_cost(peers)
    for name, runs, target in (("`index --quick`", quick, quick_target), ("`index`", full, 3)):
        ours = median_cost(runs)
        table.add_row(name, f"{ours}; `fr` {peer}", ours.seconds / peer.seconds, "×", target)
    for name, runs in (("`index --quick`", quick), ("the `index` after it", second)):
        ours = median_cost(runs)
        busy = ours.cpu_seconds / ours.seconds
        table.add_row(f"Cores busy in {name}", str(ours), busy, "cores", 1.5, at_least=True)


def measure_real(table: Table, args: argparse.Namespace) -> None:
    corpus = corpora.copied_logs(args.work / "real", args.logs, copies=4)
    with home_with(corpus) as home:
        measure_indexing(table, home, args.rounds or 3, quick_target=1)
        if len(listed_chats(home)) != truth(home)["chats"]:
            raise SystemExit("some chats are missing")
        disk, sources = folder_mb(data_folder(home)), folder_mb(corpus / ".claude")
        table.add_row("Disk", f"{disk:.0f} MB for {sources:.0f} MB", disk / sources, "×", 0.2)


def measure_synthetic(table: Table, args: argparse.Namespace) -> None:
    corpus = corpora.claude_logs(args.work / f"{args.mb / 1000:g}gb", args.mb)
    with home_with(corpus) as home:
        measure_indexing(table, home, args.rounds or 1, quick_target=1.3)
        check_answers(home)


def newest_title(corpus: Path) -> str:
    newest = max((corpus / ".claude").rglob("*.jsonl"), key=lambda path: path.stat().st_mtime)
    with tempfile.TemporaryDirectory() as home:
        run_timed(Path(home), FIELDTERM, "index", newest)
        (chat,) = listed_chats(Path(home)).values()
    return str(chat["title"])


def measure_first_start(table: Table, args: argparse.Namespace) -> None:
    small = corpora.claude_logs(args.work / "1gb", 1000)
    corpus = corpora.linked_logs(args.work / "10gb-linked", small, times=10)
    title = newest_title(small)
    ours, empty = [], []
    for _ in range(args.rounds or 7):
        with home_with(corpus) as home:
            with Terminal(home, FIELDTERM) as app:
                ours.append(app.seconds_until(title[:15]))
            with Terminal(home, sys.executable, "-c", EMPTY_APP) as app:
                empty.append(app.seconds_until("empty-app"))
    measured = f"{median(ours):.2f} s; empty app {median(empty):.2f} s"
    table.add_row("The newest chat, first start", measured, median(ours) / median(empty), "×", 2)


def main() -> int:
    parts = {
        "real": measure_real,
        "synthetic": measure_synthetic,
        "first-start": measure_first_start,
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=lambda text: Path(text).absolute(), help="keeps the corpora")
    parser.add_argument("part", choices=parts)
    parser.add_argument("--logs", type=Path, help="a folder of real Claude Code logs")
    parser.add_argument("--mb", type=int, default=1000, help="the size of the synthetic logs")
    parser.add_argument("--rounds", type=int)
    args = parser.parse_args()
    if args.part == "real" and not args.logs:
        parser.error("real needs --logs")
    if args.part != "first-start" and not shutil.which("fr"):
        parser.error("fr is not on the PATH")
    table = Table()
    parts[args.part](table, args)
    return table.exit_code


if __name__ == "__main__":
    sys.exit(main())
