"""Measures how often `why` is right, and what `why`, `blame` and indexing their data cost.

python benchmarks/work.py ../shared/real

The folder holds real logs, their repository, and the chats that made each of some commits. Every
third commit was kept aside while the thresholds were chosen. Times are the CPU seconds of whole
processes, with their children.
"""

import json
import re
import resource
import shutil
import statistics
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from measurement import FIELDTERM, Table, run_timed, use_bare_environment

from fieldterm.chatlog.attribution.git import Repository
from fieldterm.chatlog.attribution.why import why
from fieldterm.chatlog.store import Archive

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.released import unpack_release

BLAMED_FILE = "cmd/entire/cli/strategy/manual_commit_hooks.go"
REPEATS = 5
INDEX_REPEATS = 3
TIMED_COMMITS = 12
_ID = re.compile(rb"\b[0-9a-f]{2}(?=[0-9a-f]{6}-[0-9a-f]{4}-)|\b(?:msg|req)_0")


def cpu_seconds(home: Path, *command: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run_timed(home, *command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def median_seconds(home: Path, *command: object) -> float:
    return statistics.median(cpu_seconds(home, *command) for _ in range(REPEATS))


def add_accuracy(table: Table, clone: Path, labels: list[dict[str, Any]]) -> None:
    repository = Repository.open(clone)
    verdicts = []
    with Archive.open() as archive:
        for label in labels:
            chats = why(archive, repository, label["commit"]).chats
            if not chats:
                verdicts.append("none")
            elif archive.find(chats[0].chat).source_id in label["chats"]:
                verdicts.append("right")
            else:
                verdicts.append("wrong")
    parts = {
        "used to choose thresholds": verdicts[0::3] + verdicts[1::3],
        "kept aside": verdicts[2::3],
        "all": verdicts,
    }
    for name, part in parts.items():
        counts = Counter(part)
        for verdict, target in (("right", 0.85), ("wrong", 0.08)):
            table.add_row(
                f"The first chat is {verdict}: {name}",
                f"{counts[verdict]} of {len(part)}",
                counts[verdict] / len(part),
                "",
                target,
                at_least=verdict == "right",
            )


def add_indexing(table: Table, logs: Path, scratch: Path) -> None:
    """Compare with the first release, which indexed no work."""
    release = unpack_release(scratch)
    with_work, without = [], []
    for number in range(INDEX_REPEATS):
        with_work.append(cpu_seconds(scratch / f"with-{number}", FIELDTERM, "index", logs))
        released = ("env", f"PYTHONPATH={release}", FIELDTERM)
        without.append(cpu_seconds(scratch / f"without-{number}", *released, "index", logs))
    now, before = min(with_work), min(without)
    table.add_row("Indexing", f"{now:.2f} s; without work, {before:.2f} s", now / before, "×", 1.15)


def with_ten_times_the_chats(home: Path, folder: Path) -> Path:
    """Add nine copies of each log, with other ids and from earlier years, but of the same files."""
    for log in home.glob(".claude/projects/*/*.jsonl"):
        target = folder / log.parent.relative_to(home)
        target.mkdir(parents=True, exist_ok=True)
        shutil.copy(log, target)
        for copy in range(1, 10):
            mark = f"{copy}x".encode()
            data = _ID.sub(mark, log.read_bytes())
            data = data.replace(b'"timestamp":"2026', f'"timestamp":"{2026 - copy}'.encode())
            (target / _ID.sub(mark, log.name.encode()).decode()).write_bytes(data)
    run_timed(folder, FIELDTERM, "index", "--quick")
    return folder


def add_speed(table: Table, home: Path, large_home: Path, clone: Path, commits: list[str]) -> None:
    git = ("git", "-C", clone)
    search = median_seconds(home, FIELDTERM, "search", "checkpoint")
    blamed = (BLAMED_FILE, "-L", "1,1000")
    jobs = {
        "`why`": [(("why", commit), ("show", commit)) for commit in commits],
        "`blame` of 1,000 lines": [(("blame", *blamed), ("blame", *blamed))] * REPEATS,
    }
    for name, calls in jobs.items():
        ours, ours_large, gits = [], [], []
        for our_call, git_call in calls:
            ours.append(cpu_seconds(home, FIELDTERM, *our_call, "--repo", clone))
            ours_large.append(cpu_seconds(large_home, FIELDTERM, *our_call, "--repo", clone))
            gits.append(cpu_seconds(home, *git, *git_call))
        small, large = statistics.mean(ours), statistics.mean(ours_large)
        allowed = statistics.mean(gits) + 3 * search
        measured = f"{small:.2f} s; git and three searches, {allowed:.2f} s"
        table.add_row(name, measured, small / allowed, "×", 1)
        table.add_row(f"{name}, ten times the chats", f"{large:.2f} s", large / small, "×", 1.5)


def main(real: Path) -> int:
    labels = [json.loads(line) for line in (real / "commits.jsonl").read_text().splitlines()]
    table = Table()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        home, clone = scratch / "home", scratch / "clone"
        shutil.unpack_archive(real / "logs.tar.xz", home, filter="data")
        use_bare_environment(home)
        run_timed(home, "git", "clone", real / "repo.bundle", clone)
        run_timed(home, FIELDTERM, "index")
        add_accuracy(table, clone, labels)
        large_home = with_ten_times_the_chats(home, scratch / "large")
        commits = [label["commit"] for label in labels[:: len(labels) // TIMED_COMMITS]]
        add_speed(table, home, large_home, clone, commits)
        add_indexing(table, home, scratch)
    return table.exit_code


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]).resolve()))
