"""Measures how often `search --chats` finds the right chat, beside fast-resume in the same run.

python benchmarks/finding.py ../shared/real [--semantic]

The folder holds real logs, labelled queries, and `score.py`, which does fieldterm's scoring.
fast-resume (`fr`) must be on the PATH. Both programs get the same logs and the same queries.
"""

import json
import os
import runpy
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

from measurement import FIELDTERM, Table, bare_environment, run_timed

SCORE_NAMES = {
    "first": "right chat first",
    "five": "right chat in the first five",
    "moment": "the answering block is shown",
}
TARGETS = {
    "Commit subjects": {"first": 0.60, "five": 0.80},
    "Questions": {"first": 0.80, "five": 0.95, "moment": 0.70},
}


def fast_resume_scores(home: Path, queries: list[tuple[str, list[str]]]) -> dict[str, float]:
    """Each query comes with the ids of its right sessions."""
    first = five = 0
    for text, right_sessions in queries:
        run = run_timed(home, "fr", "--json", "--no-refresh", "--limit", 5, "--", text)
        is_right = [found["id"] in right_sessions for found in json.loads(run.output)["sessions"]]
        first += any(is_right[:1])
        five += any(is_right)
    return {"first": first / len(queries), "five": five / len(queries)}


def measure(folder: Path, home: Path, flags: list[str]) -> int:
    scorer: dict[str, Any] = runpy.run_path(str(folder / "score.py"))
    with tarfile.open(folder / "logs.tar.xz") as logs:
        logs.extractall(home, filter="data")
    environment = bare_environment(home)
    environment["PATH"] = f"{Path(FIELDTERM).parent}{os.pathsep}{environment['PATH']}"
    environment |= {name: value for name, value in os.environ.items() if name.startswith("HF_")}
    archive = scorer["Archive"](environment)
    if "--semantic" in flags:
        archive.call("embed", "--yes")
    run_timed(home, "fr", "--rebuild")

    commits = scorer["rows"](folder / "commits.jsonl")
    labelled = {
        "Commit subjects": scorer["subjects_as_queries"](home, commits),
        "Questions": scorer["rows"](folder / "questions.jsonl"),
    }
    table = Table()
    for kind, rows in labelled.items():
        ours = scorer["find"](archive, rows, *flags)
        queries = [(scorer["plain"](row["query"]), row["chats"]) for row in rows]
        peer = fast_resume_scores(home, queries)
        for name, target in TARGETS[kind].items():
            work = f"{kind} ({len(rows)}): {SCORE_NAMES[name]}"
            compared = f"fr {peer[name]:.2f}" if name in peer else "fr names no block"
            table.add_row(work, compared, ours[name], "", target, at_least=True)
    return table.exit_code


def main() -> int:
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    if not shutil.which("fr"):
        raise SystemExit("fast-resume (fr) is not on the PATH. `pip install '.[bench]'` adds it.")
    with tempfile.TemporaryDirectory() as home:
        return measure(Path(sys.argv[1]).resolve(), Path(home), sys.argv[2:])


if __name__ == "__main__":
    sys.exit(main())
