"""How many false sentences `lens check --claims` flags, and how many true ones.

    python benchmarks/claims.py [tuning|test]

The chats of ../shared/real must be in the archive already, and the model must be installed. Each
row of claims.tsv cites one turn, and has a true sentence about it and a false twin. They are
model-labelled. No chat is in both halves. Use only the tuning half to choose anything.
"""

import csv
import sys
import time
from collections import defaultdict
from pathlib import Path

from fieldterm.chatlog.store import Archive
from fieldterm.lenses.claims.check import load_installed_model
from fieldterm.lenses.claims.passages import PassageIndex
from fieldterm.lenses.claims.support import MIN_SUPPORT, measure_support


def print_flagged(name: str, scores: list[float]) -> None:
    flagged = sum(score < MIN_SUPPORT for score in scores)
    print(f"  {name:12}{flagged:3} of {len(scores):2} flagged ({flagged / len(scores):.0%})")


def main(halves: list[str]) -> None:
    start = time.process_time()
    model = load_installed_model()
    if model is None:
        sys.exit("Install the model first, or name its folder in FIELDTERM_CLAIMS_MODEL.")
    print(f"Loading the model: {time.process_time() - start:.1f} s of CPU")
    with Path(__file__).with_suffix(".tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))

    for half in halves:
        true: list[float] = []
        false_by_kind: dict[str, list[float]] = defaultdict(list)
        start = time.process_time()
        with Archive.open() as archive:
            for row in rows:
                if row["half"] != half:
                    continue
                chat = archive.load(archive.find(row["chat"]).id)
                index = PassageIndex(chat.resolve(row["source"]))
                true.append(measure_support(row["true"], index, model).score)
                false_by_kind[row["kind"]].append(measure_support(row["false"], index, model).score)
        seconds = (time.process_time() - start) / (2 * len(true))
        false = [score for scores in false_by_kind.values() for score in scores]
        auc = sum(high > low for high in true for low in false) / (len(true) * len(false))
        print(f"{half}: AUC {auc:.2f}, {seconds:.2f} s of CPU for a sentence")
        print_flagged("true", true)
        print_flagged("false", false)
        for kind, scores in sorted(false_by_kind.items()):
            print_flagged(f"  {kind}", scores)
        print(f"  the lowest true scores: {[round(score, 2) for score in sorted(true)[:8]]}")


if __name__ == "__main__":
    main(sys.argv[1:] or ["tuning", "test"])
