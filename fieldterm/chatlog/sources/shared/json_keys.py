"""Telling a JSON format by the keys of its outer objects, given only the start of the file."""

import re

_START = re.compile(rb"[\s\[]*\{")
_TOKEN = re.compile(rb'"((?:[^"\\]++|\\.)*+)(?:"(\s*:)?|\\?\Z)|[{}]', re.DOTALL)


def outer_keys(head: bytes) -> set[str]:
    """Those of the outermost objects, and as `outer.inner` those one object further in.

    Lists do not count as a level. A log that only quotes another format has its keys deeper.
    """
    keys: set[str] = set()
    depth, outer = 0, ""
    for token in _TOKEN.finditer(head) if _START.match(head) else ():
        if token[1] is None:
            depth += 1 if token[0] == b"{" else -1
        elif token[2] and depth == 1:
            keys.add(outer := token[1].decode("latin-1"))
        elif token[2] and depth == 2:
            keys.add(f"{outer}.{token[1].decode('latin-1')}")
    return keys
