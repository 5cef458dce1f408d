#!/usr/bin/env python3
"""Measure `team push` against `index`, and check that it survives being killed.

    team_push.py WORK_DIR [--mb 1000] [--kills 100] [--kills-mb 30] [--only speed|kills]

It starts a PostgreSQL server of its own on a private socket, with fsync on. The exit code is 1 if a
target is missed.
"""

import argparse
import json
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from corpora import claude_logs
from measurement import FIELDTERM, Run, Table, bare_environment, run_timed, run_with_peak_memory

sys.path.append(str(Path(__file__).parents[1]))
from tests.postgres import Server, TeamDatabase
from tests.team_pushes import team_contents

_IDLE_RUNS = 5
_KILLS_PER_ROUND = 25
_COMMON_WORDS = ("iterator", "socket", "decimal")


def empty_home(corpus: Path, home: Path) -> Path:
    """A home folder with a copy of the logs. It keeps the compiled rules for secrets."""
    for folder in (".local", ".claude"):
        shutil.rmtree(home / folder, ignore_errors=True)
    shutil.copytree(corpus / ".claude", home / ".claude", copy_function=os.link)
    return home


def join(home: Path, database: TeamDatabase) -> list[str]:
    """Join the team as a member, and return the command that pushes every project."""
    listed = json.loads(run_timed(home, FIELDTERM, "projects", "--json").output)
    projects = [project["name"] for project in listed]
    run_timed(home, FIELDTERM, "team", "init", database.add_member("ann", *projects))
    return [FIELDTERM, "team", "push", "--yes", *projects]


def with_cpu(server: Server, action: Callable[[], Run]) -> tuple[Run, float, float]:
    """Run an action, and also return the CPU seconds of its processes and of the server's."""

    def totals() -> tuple[float, float]:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        processes = [psutil.Process(server.process.pid)]
        server_seconds = 0.0
        for process in processes + processes[0].children():
            with suppress(psutil.NoSuchProcess):
                server_seconds += sum(process.cpu_times()[:4])
        return usage.ru_utime + usage.ru_stime, server_seconds

    before = totals()
    run = action()
    after = totals()
    return run, after[0] - before[0], after[1] - before[1]


def measure_speed(table: Table, server: Server, work: Path, mb: int) -> None:
    home = empty_home(claude_logs(work / f"corpus-{mb}", mb), work / "home")
    load_rules = "from fieldterm.chatlog.redaction.vendors import _scanner; _scanner()"
    run_timed(home, sys.executable, "-c", load_rules)  # They are compiled once on each machine.
    index, index_cpu, _ = with_cpu(server, lambda: run_timed(home, FIELDTERM, "index"))
    with server.database() as database:
        command = join(home, database)
        push, cpu, server_cpu = with_cpu(server, lambda: run_with_peak_memory(home, *command))
        work_name = f"First push of {mb} MB"
        measured = f"{push.seconds:.1f} s, against {index.seconds:.1f} s for `index`"
        table.add_row(work_name, measured, push.seconds / index.seconds, "×", 3)
        measured = f"{cpu:.1f} s and {server_cpu:.1f} s on the server, against {index_cpu:.1f} s"
        table.add_row("Its CPU time", measured, (cpu + server_cpu) / index_cpu, "×", 3)
        table.add_row("Its memory", "all of its processes", push.peak_mb, "MB", 300)
        pushes, indexes = [], []
        for _ in range(_IDLE_RUNS):
            pushes.append(run_timed(home, FIELDTERM, "team", "push").seconds)
            indexes.append(run_timed(home, FIELDTERM, "index").seconds)
        idle_push, idle_index = statistics.median(pushes), statistics.median(indexes)
        measured = f"{idle_push:.2f} s, against {idle_index:.2f} s"
        table.add_row("A push with nothing new", measured, idle_push / idle_index, "×", 2)


def contents(database: TeamDatabase, folder: Path) -> Any:
    """What a member can read, and how many rows hold it, so that strays count too."""
    connection = database.connect()
    rows = {
        table: connection.execute(f"SELECT count(*) FROM {table}").fetchone()
        for table in ("chats", "chunks", "anchors", "edits", "commits", "evidence", "unsettled")
    }
    return team_contents(database.archive("ann", folder), _COMMON_WORDS), rows


def wait_for_a_write(database: TeamDatabase, pusher: "subprocess.Popen[bytes]") -> bool:
    """Wait until the pusher has committed a chunk. Returns False if it ended first."""
    statement = "SELECT max(xmin::text::bigint) FROM chunks"
    with database.connect() as connection:
        before = connection.execute(statement).fetchone()
        while pusher.poll() is None:
            if connection.execute(statement).fetchone() != before:
                return True
            time.sleep(0.02)
    return False


def kill_pushes(
    database: TeamDatabase, home: Path, command: list[str], count: int, rng: random.Random
) -> Counter[str]:
    """Kill pushes soon after they begin to write, until one of them finishes."""
    kills: Counter[str] = Counter()
    quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    while kills.total() < count:
        with subprocess.Popen(command, env=bare_environment(home), **quiet) as pusher:
            if not wait_for_a_write(database, pusher):
                break
            time.sleep(rng.uniform(0, 0.3))
            if pusher.poll() is not None:
                break
            victim = rng.choice(["pusher", "server"])
            kills[victim] += 1
            if victim == "server":
                database.server.kill()
                pusher.wait()
                database.server.start()
            else:
                pusher.kill()  # Its workers must notice by themselves.
    return kills


def measure_kills(table: Table, server: Server, work: Path, mb: int, count: int) -> None:
    """In each round, kills interrupt first the logs' first halves, and then the rest."""
    corpus = claude_logs(work / f"corpus-{mb}", mb)
    rng = random.Random(1)
    kills: Counter[str] = Counter()
    rounds = different = 0
    while kills.total() < count:
        home = empty_home(corpus, work / "home")
        logs = {path: path.read_bytes() for path in (home / ".claude").rglob("*.jsonl")}
        for path, data in logs.items():
            path.unlink()  # It is a link to the corpus.
            path.write_bytes(data[: data.index(b"\n", len(data) // 2) + 1])
        with server.database() as killed, server.database() as clean:
            run_timed(home, FIELDTERM, "index")
            command = join(home, killed)
            half = min(_KILLS_PER_ROUND, count - kills.total()) // 2
            kills += kill_pushes(killed, home, command, half, rng)
            for path, data in logs.items():
                path.write_bytes(data)
            run_timed(home, FIELDTERM, "index")
            kills += kill_pushes(killed, home, command, min(half + 1, count - kills.total()), rng)
            run_timed(home, *command)
            run_timed(home, *join(home, clean))
            expected = contents(clean, work)
            assert len(expected[0][0]) == len(logs), "the clean push lacks chats"
            different += contents(killed, work) != expected
            rounds += 1
            print(f"{dict(kills)} so far; {different} of {rounds} differ", file=sys.stderr)
    measured = (
        f"{kills['pusher']} of the pusher and {kills['server']} of the server, in {rounds} rounds"
    )
    table.add_row(f"{count} kills", measured, different, "rounds unlike a clean push", 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path, help="a folder for the logs, which are kept")
    parser.add_argument("--mb", type=int, default=1000)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--kills-mb", type=int, default=30)
    parser.add_argument("--only", choices=["speed", "kills"])
    args = parser.parse_args()
    table = Table()
    with Server(fsync="on") as server:
        if args.only != "kills":
            measure_speed(table, server, args.work.resolve(), args.mb)
        if args.only != "speed":
            measure_kills(table, server, args.work.resolve(), args.kills_mb, args.kills)
    return table.exit_code


if __name__ == "__main__":
    sys.exit(main())
