"""Finding the outer keys of a JSON file from only its start, to recognise its format."""

import re

_START = re.compile(rb"[\s\[]*\{")
_TOKEN = re.compile(rb'"((?:[^"\\]++|\\.)*+)(?:"(\s*:)?|\\?\Z)|[{}]', re.DOTALL)


def outer_keys(head: bytes) -> set[str]:
    """Return the keys of the outermost objects, and as `outer.inner` the keys one level down.

    Lists do not count as a level. A log that only quotes another format has those keys deeper.
    """
    if not _START.match(head):
        return set()
    keys = set()
    depth = 0
    outer = ""
    for token in _TOKEN.finditer(head):
        string, colon = token.groups()
        if string is None:
            depth += 1 if token[0] == b"{" else -1
        elif colon and depth == 1:
            outer = string.decode("latin-1")
            keys.add(outer)
        elif colon and depth == 2:
            keys.add(f"{outer}.{string.decode('latin-1')}")
    return keys
