"""Measures how well each kind of search finds a block from a paraphrase of it.

    python benchmarks/relevance.py SAMPLES_FOLDER MODEL

MODEL is a folder, or the name of a model that `fieldterm embed` has downloaded. The archive is a
temporary one. Exits 1 unless hybrid beats both lexical searches on MRR.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.search import Hit, Query, parse_query
from fieldterm.chatlog.search.dense import nearest
from fieldterm.chatlog.search.embedding import embed_archive
from fieldterm.chatlog.search.encoder import Encoder
from fieldterm.chatlog.search.hybrid import MIN_RANKING_DEPTH, search_any_word
from fieldterm.chatlog.search.model_files import find_model
from fieldterm.chatlog.store import Archive
from fieldterm.lenses.search import search_chats_and_lenses

SOURCES = ("claude-code", "chatgpt")
LIMIT = 20
Case = tuple[Query, set[tuple[str, str]]]
"""A query, and the chat and the address of each right answer."""


def read_cases(archive: Archive) -> list[Case]:
    cases = []
    for line in Path(__file__).with_suffix(".tsv").read_text().splitlines():
        if not line.startswith("#"):
            text, chat, addresses = line.split("\t")
            for address in addresses.split():
                archive.load(chat).locate(address)  # A label that leads nowhere is an error.
            cases.append((parse_query(text), {(chat, address) for address in addresses.split()}))
    return cases


def score(search: Callable[[Query], list[Hit]], cases: list[Case]) -> list[float]:
    """The share of cases with a right answer first, and in the first five, and the MRR."""
    ranks = []
    for query, right_answers in cases:
        for rank, hit in enumerate(search(query), 1):
            if (hit.chat, hit.address) in right_answers:
                ranks.append(rank)
                break
    in_first_five = [rank for rank in ranks if rank <= 5]
    totals = ranks.count(1), len(in_first_five), sum(1 / rank for rank in ranks)
    return [total / len(cases) for total in totals]


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure search on paraphrased queries.")
    parser.add_argument("samples", type=Path)
    parser.add_argument("model")
    args = parser.parse_args()
    if not (files := find_model(args.model)):
        parser.error(f"{args.model} is not on this machine")
    encoder = Encoder(files)
    with tempfile.TemporaryDirectory() as folder, Archive.open(Path(folder)) as archive:
        report = index(archive, [str((args.samples / name).resolve()) for name in SOURCES])
        passages = embed_archive(archive, encoder)
        cases = read_cases(archive)
        searches: dict[str, Callable[[Query], list[Hit]]] = {
            "Lexical, all words": lambda query: search_chats_and_lenses(archive, query, LIMIT),
            "Lexical, any word": lambda query: search_any_word(archive, query, LIMIT),
            "Dense": lambda query: nearest(archive, encoder, query, LIMIT),
            "Hybrid": lambda query: search_chats_and_lenses(
                archive, query, LIMIT, near=nearest(archive, encoder, query, MIN_RANKING_DEPTH)
            ),
        }
        scores = {name: score(search, cases) for name, search in searches.items()}
    print(f"{len(cases)} queries, {report.blocks} blocks, {passages} distinct passages\n")
    print("| Search | hit@1 | hit@5 | MRR |\n|---|---|---|---|")
    for name, figures in scores.items():
        print(f"| {name} | {' | '.join(f'{figure:.2f}' for figure in figures)} |")
    mrr = {name: figures[-1] for name, figures in scores.items()}
    return 0 if mrr["Hybrid"] > max(mrr["Lexical, all words"], mrr["Lexical, any word"]) else 1


if __name__ == "__main__":
    sys.exit(main())
