"""Reads an invented page from a scratch repository, reports four stalls, and scores them."""

import shutil
import tempfile
from pathlib import Path

FOUND = [
    (3, "production-talk", "rewritten after the second review", "I came to read about tides."),
    (5, "code-before-purpose", "tides fit", "What does it fit, and why would I?"),
    (7, "undefined-term", "constituent", "A constituent of what?"),
    (10, "undefined-term", "the almanac", "Is that a command, or a file?"),
]

with tempfile.TemporaryDirectory() as folder:
    example = Reading(Path(folder), Path(folder, "stalls.jsonl"))
    shutil.copy(asset("cold-reader/example.md"), Path(folder, "tides.md"))
    example.git("init")
    example.git("add", "tides.md")
    author = ["-c", "user.name=Example", "-c", "user.email=example@example.invalid"]
    commit = example.git(*author, "commit-tree", "-m", "Add", example.git("write-tree").strip())
    page = example.read("tides.md", commit.strip())
    for found in FOUND:
        example.report("tides.md", *found)
    ours = read_stalls(example.stalls_path)

score = score_stalls(ours, read_stalls(asset("cold-reader/example-stalls.jsonl")))
for number, line in enumerate(page["text"].split("\n"), 1):
    print(line)
    for stall in ours:
        if stall["line"] == number:
            indent = " " * line.index(stall["quote"])
            agreement = "this reader only" if stall in score["only_ours"] else "both readers"
            print(f"{indent}{'^' * len(stall['quote'])} {stall['category']}, {agreement}")
            print(f"{indent}{stall['note']}")
print(f"\nPrecision {score['precision']:.2f}, recall {score['recall']:.2f}")
