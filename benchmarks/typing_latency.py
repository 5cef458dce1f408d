"""Prints the milliseconds that the app's search takes for each keystroke of some queries."""

import json
import sys
import time

from fieldterm.chatlog.search import parse_query
from fieldterm.chatlog.store import Archive
from fieldterm.lenses.search.chats import find_chats

QUERIES = [
    "the", "self", "return", "a", "if not", "the file is", "import os", "def __init__",
    "raise ValueError", "socket timeout", "encoding of the stream", "isinstance", "os.path.join",
    '"of the"', "thread -lock", "kind:tool error", "project:project7 the", "tool:Bash class",
    "why does the parser return an empty string when the file is closed",
]  # fmt: skip


def main(needles: list[str]) -> None:
    times = {}
    with Archive.open() as archive:
        for query in [*QUERIES, *needles]:
            for length in range(1, len(query) + 1):
                typed = query[:length]
                if typed.startswith("kind:") and length < len("kind:tool"):
                    continue  # It is refused at once, which would flatter the figure.
                start = time.perf_counter()
                find_chats(archive, parse_query(typed), 20, typing=True)
                times[typed] = 1000 * (time.perf_counter() - start)
    print(json.dumps(times))


if __name__ == "__main__":
    main(sys.argv[1:])
