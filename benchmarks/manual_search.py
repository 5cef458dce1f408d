"""Scores search over the manual, with its own links as the questions. Nothing is labelled.

python benchmarks/manual_search.py MODEL_FOLDER [HOME]

The text of a link between two pages is a query, and the page that it leads to is the answer. A
HOME that is given keeps the vectors for the next run.
"""

import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import mean
from typing import NamedTuple

from measurement import use_bare_environment

from fieldterm.agent.repo.deadline import Deadline
from fieldterm.agent.search import ranking
from fieldterm.agent.search.finder import Filters, Finder
from fieldterm.agent.search.folders import MANUAL
from fieldterm.agent.search.items import LINK
from fieldterm.chatlog.terms import terms_of

GENERIC_TEXTS = {"here", "this page", "see", "above", "below", "more", "link", "details"}
MAX_TARGETS = 2


class Question(NamedTuple):
    text: str
    source: str
    target: str


def questions(pages: dict[str, str]) -> list[Question]:
    links = set()
    for source, page in pages.items():
        for text, address in LINK.findall(page):
            target = address.partition("#")[0]
            if target in pages and target != source:
                links.add(Question(" ".join(text.lower().split()), source, target))
    targets = defaultdict(set)
    for link in links:
        targets[link.text].add(link.target)
    return sorted(
        link
        for link in links
        if len(targets[link.text]) <= MAX_TARGETS
        and link.text not in GENERIC_TEXTS
        and not link.text.endswith(".md")  # A file's name gives the answer away.
        and terms_of(link.text)
    )


def rank_of_answer(question: Question, paths: list[str]) -> int | None:
    pages = [page for page in dict.fromkeys(paths) if page != question.source]
    return pages.index(question.target) + 1 if question.target in pages else None


def main(model: Path, home: Path) -> None:
    use_bare_environment(home)
    os.environ["FIELDTERM_EMBEDDING_MODEL"] = str(model)
    finder = Finder(home / "document")
    filters = Filters(["manual"])
    vectors = finder.vectors(filters.corpora)
    assert vectors
    while not finder.embed_pending(Deadline(20)):
        print("embedding…", file=sys.stderr)
    items = [found.item for found in finder.collect(filters, Deadline(60)).found]
    asked = questions({page.name: page.read_text() for page in MANUAL.glob("*.md")})

    ranks = defaultdict(list)
    for question in asked:
        lexical = ranking.by_words(items, question.text)
        dense, _ = vectors.rankings(items, question.text)
        methods = {"Lexical": [lexical], "Dense": dense, "Hybrid": [lexical, *dense]}
        for method, rankings in methods.items():
            paths = [items[at].path for at in ranking.fuse(rankings)]
            ranks[method].append(rank_of_answer(question, paths))

    pages = len({item.path for item in items})
    print(f"{len(asked)} links, {pages} pages, {len(items)} passages\n")
    print("| Search | hit@1 | hit@5 | MRR |\n|---|---|---|---|")
    for method, found in ranks.items():
        first = mean(rank == 1 for rank in found)
        top_five = mean(rank is not None and rank <= 5 for rank in found)
        reciprocal = mean(1 / rank if rank else 0 for rank in found)
        print(f"| {method} | {first:.2f} | {top_five:.2f} | {reciprocal:.2f} |")


if __name__ == "__main__":
    if not sys.argv[1:]:
        raise SystemExit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), Path(sys.argv[2] if sys.argv[2:] else scratch).resolve())
