"""Prints the milliseconds that the app's search takes for each keystroke of some queries."""

import json
import sys
import time

from fieldterm.chatlog.search import parse_query, search
from fieldterm.chatlog.store import Archive

QUERIES = [
    "the", "self", "return", "a", "if not", "the file is", "import os", "def __init__",
    "raise ValueError", "socket timeout", "encoding of the stream", "isinstance", "os.path.join",
    '"of the"', "thread -lock", "kind:tool error", "project:project7 the", "tool:Bash class",
]  # fmt: skip


def main(needles: list[str]) -> None:
    times = {}
    with Archive.open() as archive:
        for query in [*QUERIES, *needles]:
            for length in range(1, len(query) + 1):
                if query[:length].startswith("kind:") and length < len("kind:tool"):
                    continue  # Refused at once, which would flatter the figure.
                start = time.perf_counter()
                search(archive, parse_query(query[:length]), 50, typing=True)
                times[query[:length]] = 1000 * (time.perf_counter() - start)
    print(json.dumps(times))


main(sys.argv[1:])
