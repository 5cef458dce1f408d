"""Measures search by meaning in 1,000,000 passages: its time against a search by words, and recall.

    python benchmarks/meaning.py WORK_FOLDER ../shared/real MODEL_FOLDER [--passages N]

The first run takes some minutes to fill WORK_FOLDER, which later runs reuse.

The model would need five hours for so many passages, so it embeds only the real logs and the
queries. The large archive's vectors are drawn from a Gaussian model of the real ones: each chat
has a centre with the mean and covariance of the real chats' centres, and its passages lie around
that with the covariance of real passages around theirs. Its text is unrelated to its vectors.
"""

import argparse
import json
import os
import random
import sqlite3
import sys
import tarfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import mean, median

import numpy as np
from make_corpus import START, Chat, Text
from measurement import FIELDTERM, Table, run_timed, use_bare_environment

from fieldterm.chatlog.search import parse_query
from fieldterm.chatlog.search.dense import nearest, nearest_keys, passage_filter
from fieldterm.chatlog.search.embedding import embed_archive
from fieldterm.chatlog.search.encoder import Encoder, Vector
from fieldterm.chatlog.search.hybrid import MIN_RANKING_DEPTH
from fieldterm.chatlog.search.model_files import find_model
from fieldterm.chatlog.search.vectors import vectors_path
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.store.sqlite.vector_index import open_vector_index
from fieldterm.lenses.search import search_chats_and_lenses

TURNS_IN_A_CHAT = 5
BLOCKS_IN_A_TURN = 10
LIMIT = 20
TIMED_QUERIES = ("default encoding", "socket timeout", "raise an exception", "temporary directory")


class DrawnVectors:
    """Stands in for the model while the large archive is embedded."""

    def __init__(self, identity: str, real_vectors: Path) -> None:
        self.identity = identity
        with closing(sqlite3.connect(real_vectors)) as db:
            chats, packed = zip(*db.execute("SELECT chat, vector FROM passages"), strict=True)
        vectors = unit_vectors(packed)
        by_chat = [vectors[np.array(chats) == chat] for chat in sorted(set(chats))]
        centres = np.array([chat.mean(axis=0) for chat in by_chat])
        offsets = np.concatenate([chat - chat.mean(axis=0) for chat in by_chat])
        self._mean = centres.mean(axis=0)
        self._between_chats = self._covariance_root(centres - self._mean)
        self._within_chat = self._covariance_root(offsets)
        self._rng = np.random.default_rng(1)
        self._undrawn: list[Vector] = []

    def encode(self, text: str) -> Vector:
        if not self._undrawn:
            centre = self._mean + self._draw(self._between_chats, 1)
            offsets = self._draw(self._within_chat, TURNS_IN_A_CHAT * BLOCKS_IN_A_TURN)
            self._undrawn = list(centre + offsets)
        return self._undrawn.pop()

    def _draw(self, root: Vector, count: int) -> Vector:
        return self._rng.standard_normal((count, len(root)), dtype=np.float32) @ root

    @staticmethod
    def _covariance_root(rows: Vector) -> Vector:
        return np.linalg.qr(rows / np.float32(len(rows) ** 0.5), mode="r")


def unit_vectors(packed: tuple[bytes, ...]) -> Vector:
    rows = np.frombuffer(b"".join(packed), np.int8).reshape(len(packed), -1).astype(np.float32)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def write_logs(home: Path, passages: int) -> None:
    """Chats of short requests and replies, so that each block is one passage."""
    text = Text(random.Random(1))
    for number in range(passages // TURNS_IN_A_CHAT // BLOCKS_IN_A_TURN):
        chat = Chat(text, f"project{number % 24}", START)
        chat.id = chat.new_id()
        for _ in range(TURNS_IN_A_CHAT):
            request, *replies = (text.prose(80)[:600] for _ in range(BLOCKS_IN_A_TURN))
            chat.record("user", {"role": "user", "content": request})
            blocks = [{"type": "text", "text": reply} for reply in replies]
            chat.record("assistant", {"id": chat.new_id(), "role": "assistant", "content": blocks})
        path = home / ".claude/projects" / f"-home-dev-{chat.project}" / f"{chat.id}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(chat.lines) + "\n")


def open_archive(home: Path, write: Callable[[], object]) -> Archive:
    if not (home / "indexed").exists():
        print(f"writing {home}", file=sys.stderr)
        home.mkdir(parents=True, exist_ok=True)
        write()
        run_timed(home, FIELDTERM, "index")
        (home / "indexed").touch()
    use_bare_environment(home)
    return Archive.open()


def recall(archive: Archive, queries: list[Vector]) -> list[float]:
    """For each query, the share of the ten found that are as near as the exact tenth."""
    score_pages, key_pages = [], []
    with closing(sqlite3.connect(vectors_path(archive))) as db:
        cursor = db.execute("SELECT id, vector FROM passages ORDER BY id")
        while rows := cursor.fetchmany(20_000):
            page_keys, packed = zip(*rows, strict=True)
            key_pages.append(page_keys)
            score_pages.append(np.array(queries) @ unit_vectors(packed).T)
    keys = np.concatenate(key_pages)
    shares = []
    for number, vector in enumerate(queries):
        scores = np.concatenate([page[number] for page in score_pages])
        with open_vector_index(archive.folder) as index:
            found = nearest_keys(index, passage_filter(archive, parse_query("")), vector, 10)
        tenth = np.partition(scores, -10)[-10]
        shares.append(int((scores[np.searchsorted(keys, found)] >= tenth).sum()) / 10)
    return shares


def add_ratio(
    table: Table, work: str, by_meaning: Callable[[str], object], by_words: Callable[[str], object]
) -> None:
    """Runs the two searches alternately, and compares the medians of their times."""

    def cpu_seconds() -> float:
        times = os.times()
        return time.process_time() + times.children_user + times.children_system

    seconds: tuple[list[float], list[float]] = [], []
    cpu: tuple[list[float], list[float]] = [], []
    for text in TIMED_QUERIES * 2:
        for side, search in enumerate((by_meaning, by_words)):
            start, cpu_start = time.perf_counter(), cpu_seconds()
            search(text)
            seconds[side].append(time.perf_counter() - start)
            cpu[side].append(cpu_seconds() - cpu_start)
    ours, theirs, our_cpu, their_cpu = (1000 * median(times) for times in (*seconds, *cpu))
    measured = f"{ours:.0f} against {theirs:.0f} ms; CPU {our_cpu:.0f} against {their_cpu:.0f} ms"
    table.add_row(work, measured, ours / theirs, "×", 10)


def measure(archive: Archive, home: Path, model: Path, encoder: Encoder, queries: list[str]) -> int:
    def command(*arguments: str) -> None:
        run_timed(home, "env", f"FIELDTERM_EMBEDDING_MODEL={model}", FIELDTERM, *arguments)

    def by_words(text: str) -> None:
        search_chats_and_lenses(archive, parse_query(text), LIMIT)

    def by_meaning(text: str) -> None:
        query = parse_query(text)
        near = nearest(archive, encoder, query, MIN_RANKING_DEPTH)
        search_chats_and_lenses(archive, query, LIMIT, near=near)

    table = Table()
    shares = recall(archive, [encoder.encode(text) for text in queries])
    measured = f"{len(shares)} queries, the worst {min(shares)}"
    table.add_row("Share of the exact top ten", measured, mean(shares), "", 0.95, at_least=True)
    semantic_command = partial(command, "search", "--semantic")
    add_ratio(table, "The whole command", semantic_command, partial(command, "search"))
    add_ratio(table, "In a running process", by_meaning, by_words)
    return table.exit_code


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("work", "real", "model"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--passages", type=int, default=1_000_000)
    args = parser.parse_args()
    if not (files := find_model(str(args.model))):
        parser.error(f"{args.model} holds no model")
    encoder = Encoder(files)

    def unpack_real_logs() -> None:
        with tarfile.open(args.real / "logs.tar.xz") as logs:
            logs.extractall(args.work / "real", filter="data")

    with open_archive(args.work / "real", unpack_real_logs) as real:
        embed_archive(real, encoder)
        drawn = DrawnVectors(encoder.identity, vectors_path(real))
    lines = (args.real / "questions.jsonl").read_text().splitlines()
    queries = [json.loads(line)["query"] for line in lines]
    lines = (args.real / "commits.jsonl").read_text().splitlines()
    queries += [json.loads(line)["subject"] for line in lines[:60]]
    home = args.work / str(args.passages)
    with open_archive(home, partial(write_logs, home, args.passages)) as archive:
        embed_archive(archive, drawn)
        return measure(archive, home, args.model, encoder, queries)


if __name__ == "__main__":
    sys.exit(main())
