"""Telling a value that could be a secret from words, code and placeholders."""

import re

Span = tuple[int, int]
"""The start and the end of a secret in a text."""
REDACTED = "[REDACTED]"
MARK = re.compile(r"\[REDACTED:[a-z0-9-]{1,20}\]")
"""A mark that names the layer which made it."""
MIN_SECRET_LENGTH = 8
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


def split_words(name: str) -> list[str]:
    """Split a name in snake_case, camelCase or the like into lower-case words."""
    return [word.lower() for word in _WORD.findall(name)]


def looks_like_words(value: str) -> bool:
    """Whether a value reads as a name, a path, code or a phrase, like `hashedPassword`."""
    parts = _WORD.findall(value)
    words = [part for part in parts if not part.isdigit()]
    letters = sum(map(len, words))
    numbers = len(parts) - len(words)
    separators = sum(map(value.count, "_./- "))
    if any(len(part) > 8 and part.isdigit() for part in parts):
        return False
    if any(len(word) > 15 or _UNPRONOUNCEABLE.search(word) for word in words):
        return False
    if letters >= 10 and separators < 2:
        lowered = value.lower()
        vowels = sum(map(lowered.count, "aeiouy"))
        rare_letters = sum(map(lowered.count, "jqvxz"))
        acronyms = [word for word in words if len(word) > 1 and word.isupper()]
        if vowels - rare_letters < letters / 6 or (len(acronyms) > 1 and not value.isupper()):
            return False
    # Random letters change case, or give way to a digit, every two or three characters.
    return numbers <= 1 + separators and letters + 2 * separators >= 3.4 * len(words) - 1


def looks_random(value: str) -> bool:
    """Whether a value looks generated, as a key, a hash or an id does."""
    if len(value) < MIN_SECRET_LENGTH or " " in value or len(set(value)) < 5:
        return False
    letters = list(filter(str.isalpha, value))
    return len(letters) >= 2 and not looks_like_words(value)


def is_placeholder(value: str) -> bool:
    """Whether a value only stands for a secret, like `${TOKEN}`, `your-key-here` or `****`."""
    if reference := _REFERENCE.fullmatch(value):
        name = (reference[1] or reference[2] or "").replace(":", ".")
        if len(name) < MIN_SECRET_LENGTH or looks_like_words(name):
            return True
    return bool(_PLACEHOLDER.search(value.removesuffix("…")))
