"""Times a search for chats at each keystroke of twelve-word questions, beside a plain search.

Give it a home folder whose archive is indexed, such as one from `make_corpus.py`. The questions are
stretches of that archive's replies, so every word has matches. It reports CPU time.
"""

import argparse
import random
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from measurement import use_bare_environment

from fieldterm.chatlog.search import Query, parse_query, search
from fieldterm.chatlog.search.chats import search_chats
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.terms import plain_words

WORDS = 12
RESULTS = 20


def questions(archive: Archive, count: int) -> list[str]:
    noise = random.Random(1)
    found = []
    for info in noise.sample(archive.chats(), count):
        replies = [block.text for block in archive.excerpt(info).blocks() if block.kind == "reply"]
        words = plain_words(" ".join(replies).lower())
        start = noise.randrange(max(1, len(words) - WORDS))
        found.append(" ".join(words[start : start + WORDS]))
    return found


def milliseconds(find: Callable[[Query], object], texts: list[str]) -> list[float]:
    times = []
    for text in texts:
        started = time.process_time()
        find(parse_query(text))
        times.append((time.process_time() - started) * 1000)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--questions", type=int, default=10)
    args = parser.parse_args()
    use_bare_environment(args.home)
    with Archive.open() as archive:
        whole = questions(archive, args.questions)
        typed = [text[:end] for text in whole for end in range(1, len(text) + 1)]
        print(f"{archive.store.turns.size():,} turns, {len(typed)} keystrokes")
        for name, find, texts in [
            ("blocks, typing", partial(search, archive, limit=RESULTS, typing=True), typed),
            ("chats, typing", partial(search_chats, archive, limit=RESULTS, typing=True), typed),
            ("chats, whole question", partial(search_chats, archive, limit=RESULTS), whole),
        ]:
            times = milliseconds(find, texts)
            p95 = statistics.quantiles(times, n=20, method="inclusive")[-1]
            print(f"{name}: median {statistics.median(times):.0f} ms, p95 {p95:.0f} ms")


if __name__ == "__main__":
    main()
