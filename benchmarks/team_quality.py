"""Compares `search --chats` and `why` through a team's archive with the same on a local one.

python benchmarks/team_quality.py ../shared/real [--every N]

The folder holds real logs from five people, labels, and `score.py`, which does the scoring. Each
person pushes their own logs from their own home folder, and a sixth member, who has no chats, asks.
The local archive has everyone's logs. `--every N` uses only every Nth label.
"""

import argparse
import io
import json
import runpy
import shutil
import sys
import tempfile
import threading
from collections import defaultdict
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from measurement import FIELDTERM, Table, run_timed, use_bare_environment

from fieldterm import cli

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.postgres import Server, TeamDatabase

PROJECT = "cli"
MAX_DIFFERENCE = 0.05
_ONE_COMMAND = threading.Lock()


class ScoredArchive:
    """What `score.py` asks of an archive, with some flags added to every command."""

    def __init__(self, home: Path, *flags: str) -> None:
        self._home = home
        self._flags = flags
        self._texts: dict[str, dict[str, str]] = {}
        self.session = {chat["id"]: chat["source_id"] for chat in self.call("list", "--all")}

    def call(self, command: str, *arguments: object) -> Any:
        """Runs in this process, since starting one would take longer than most commands do."""
        with _ONE_COMMAND, redirect_stdout(io.StringIO()) as output:
            use_bare_environment(self._home)
            if cli.main([command, "--json", *self._flags, *map(str, arguments)]):
                raise SystemExit(f"{command} {arguments} failed")
        return json.loads(output.getvalue())

    def texts(self, chat: str) -> dict[str, str]:
        if chat not in self._texts:
            blocks = [
                block for node in self.call("tree", chat)["nodes"] for block in node["blocks"]
            ]
            self._texts[chat] = {block["address"]: block["text"] for block in blocks}
        return self._texts[chat]


def push_by_person(everyone: Path, database: TeamDatabase, scratch: Path) -> None:
    """A folder of logs is named after its working folder, such as `-Users-NAME-src-cli`."""
    folders = defaultdict(list)
    for folder in everyone.glob(".claude/projects/*"):
        folders[folder.name.split("-")[2]].append(folder)
    for person, own in sorted(folders.items()):
        home = scratch / person
        for folder in own:
            shutil.copytree(folder, home / folder.relative_to(everyone))
        run_timed(home, FIELDTERM, "index")
        run_timed(home, FIELDTERM, "team", "init", database.add_member(person, PROJECT))
        chats = json.loads(run_timed(home, FIELDTERM, "list", "--all", "--json").output)
        for project in sorted({chat["project"] for chat in chats}):
            run_timed(home, FIELDTERM, "team", "push", project, "--as", PROJECT, "--yes")


def prepare(real: Path, scratch: Path, database: TeamDatabase) -> None:
    everyone, reader, clone = scratch / "everyone", scratch / "reader", scratch / "clone"
    shutil.unpack_archive(real / "logs.tar.xz", everyone, filter="data")
    run_timed(everyone, "git", "clone", real / "repo.bundle", clone)
    run_timed(everyone, FIELDTERM, "index")
    push_by_person(everyone, database, scratch)
    reader.mkdir()
    run_timed(reader, FIELDTERM, "team", "init", database.add_member("reader", PROJECT))


def compare(real: Path, scratch: Path, every: int) -> int:
    scorer: dict[str, Any] = runpy.run_path(str(real / "score.py"))
    everyone, reader, clone = scratch / "everyone", scratch / "reader", scratch / "clone"
    local, team = ScoredArchive(everyone), ScoredArchive(reader, "--team")

    commits = scorer["rows"](real / "commits.jsonl")
    jobs = {
        "Commit subjects": ("find", (), scorer["subjects_as_queries"](everyone, commits)),
        "Questions": ("find", (), scorer["rows"](real / "questions.jsonl")),
        "`why`": ("why", (clone,), commits),
    }
    table = Table()
    different = len(local.session.keys() ^ team.session.keys())
    table.add_row("Chats in only one archive", f"of {len(local.session)}", different, "", 0)
    for work, (job, arguments, labels) in jobs.items():
        labels = labels[::every]
        ours, theirs = (scorer[job](archive, *arguments, labels) for archive in (local, team))
        for name in ours:
            measured = f"team {theirs[name]:.2f}; local {ours[name]:.2f}"
            difference = round(abs(theirs[name] - ours[name]), 2)
            table.add_row(
                f"{work} ({len(labels)}): {name}", measured, difference, "", MAX_DIFFERENCE
            )
    return table.exit_code


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("real", type=Path)
    parser.add_argument("--every", type=int, default=1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        use_bare_environment(Path(folder))
        with Server() as server, server.database() as database:
            prepare(args.real.resolve(), Path(folder), database)
            return compare(args.real.resolve(), Path(folder), args.every)


if __name__ == "__main__":
    sys.exit(main())
