"""Telling a value that could be a secret from words, code and placeholders."""

import re

Span = tuple[int, int]
REDACTED = "[REDACTED]"
SHORTEST_SECRET = 8
LINE_NUMBER = r"(?:[ \t]{0,12}\d{1,7}(?:[→\t:│|-]|[ ]{1,2}))"
"""A pattern for what `cat -n`, `grep -n` and agents' tools put before a line."""

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_UNPRONOUNCEABLE = re.compile(r"[^aeiouy]{6}|^[^aeiouy]{5}|q[^ul]|[jvxz]{2}", re.IGNORECASE)
_REFERENCE = re.compile(r"[$@%:]([A-Za-z_][\w.:]*)%?|[{<\[]+([^{}<>\[\]]*)[}>\]]+")
_PLACEHOLDER = re.compile(
    r"""
      ^\$\{ | \$\{[\w.]+(?:[}:]|$) | ^\$\([a-z<] | \{\{[\w.\ $]+ | \#\{\w+\} | <%= | %\(\w+\)s
    | \[REDACTED | \*{3} | x{4} | \.{3} | … | •
    | (?<![a-z0-9])(?:your|placeholder|redacted|changeme|change[-_]me|replace[-_](?:me|with))
    | ^0x[0-9a-f]{40}$
    | ^[a-z]{2,10}:// | ^arn: | ^\$(?:2[aby]|argon2\w{1,2}|[156y])\$ | ^(?:sha\d+|md5)[:-]
    """,
    re.VERBOSE | re.IGNORECASE,
)


def words_in(name: str) -> list[str]:
    """Of snake_case, camelCase and the like, in lower case."""
    return [word.lower() for word in _WORD.findall(name)]


def is_words(value: str) -> bool:
    """Whether it reads as a name, a path, code or a phrase, as `hashedPassword` and `a.b()` do."""
    parts = _WORD.findall(value)
    words = [part for part in parts if not part.isdigit()]
    letters, numbers = sum(map(len, words)), len(parts) - len(words)
    separators = sum(map(value.count, "_./- "))
    if any(len(part) > 8 and part.isdigit() for part in parts):
        return False
    if any(len(word) > 15 or _UNPRONOUNCEABLE.search(word) for word in words):
        return False
    if letters >= 10 and separators < 2:
        lowered = value.lower()
        vowels, rare = sum(map(lowered.count, "aeiouy")), sum(map(lowered.count, "jqvxz"))
        capitals = sum(len(word) > 1 and word.isupper() for word in words)
        if vowels - rare < letters / 6 or (capitals > 1 and not value.isupper()):
            return False
    # Random letters change case, or give way to a digit, every two or three characters.
    return numbers <= 1 + separators and letters + 2 * separators >= 3.4 * len(words) - 1


def is_random(value: str) -> bool:
    """Whether it looks generated, as a key, a hash or an id does."""
    if len(value) < SHORTEST_SECRET or " " in value or len(set(value)) < 5:
        return False
    return sum(map(str.isalpha, value)) >= 2 and not is_words(value)


def is_placeholder(value: str) -> bool:
    """Whether it only stands for a secret: `${TOKEN}`, `<password>`, `your-key-here`, `****`."""
    if reference := _REFERENCE.fullmatch(value):
        name = (reference[1] or reference[2] or "").replace(":", ".")
        if len(name) < SHORTEST_SECRET or is_words(name):
            return True
    return bool(_PLACEHOLDER.search(value.removesuffix("…")))
