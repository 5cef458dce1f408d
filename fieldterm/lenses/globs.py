"""The globs that choose the chats of a series.

wcmatch does the matching. Its syntax is a shell's and ours is a little different, so each glob is
checked and translated first. Lenses are stored under their glob, so its meaning must never change.
"""

import re
from collections.abc import Callable

from fieldterm.errors import FieldtermError

MAX_PATTERNS = 10_000
"""Braces and `**` multiply the patterns to try, so without a limit the time is exponential."""

_LITERAL = r"(?:\\.|[^*?\\\[{},])++"
_LIST_OF_NAMES = re.compile(rf"\{{{_LITERAL}(?:,{_LITERAL})*+\}}", re.DOTALL)
_TOKEN = re.compile(r"\*{2,}|\\.|\[!?[^\]]+\]|[^*?\\\[{},]+|.", re.DOTALL)
# Each segment of a name or a pattern is given a first character, because wcmatch has special
# rules for segments that are empty, `.` or `..`, and a chat's name is not a path.
_PAD = "_"
_SLASH = f"/{_PAD}"


class Glob:
    """`*` and `?` stop at a slash and `**` does not. `[ab]`, `[!ab]` and `{a,b}` are choices."""

    def __init__(self, glob: str) -> None:
        self._matches: Callable[[str], bool]
        if _LIST_OF_NAMES.fullmatch(glob):
            # A story can list thousands of chats by name, too many to try one by one.
            self._matches = _listed_names(glob).__contains__
        else:
            self._matches = _compile(glob)

    def matches(self, name: str) -> bool:
        return self._matches(name)


def escape_glob(text: str) -> str:
    """Return a glob that matches only this text."""
    return re.sub(r"[\\*?\[\]{},]", r"\\\g<0>", text)


def _listed_names(glob: str) -> set[str]:
    escaped_names = re.findall(_LITERAL, glob[1:-1], re.DOTALL)
    return {re.sub(r"\\(.)", r"\1", name, flags=re.DOTALL) for name in escaped_names}


def _compile(glob: str) -> Callable[[str], bool]:
    from wcmatch import glob as wcglob

    try:
        patterns = [_PAD + pattern for pattern in _translate(glob)]
    except ValueError as error:
        raise FieldtermError(f"the glob '{glob}' {error}") from None
    flags = wcglob.GLOBSTAR | wcglob.DOTGLOB | wcglob.FORCEUNIX
    matcher = wcglob.compile(patterns, flags=flags, limit=0)
    return lambda name: matcher.match(_PAD + name.replace("/", _SLASH))


def _translate(glob: str) -> set[str]:
    """Return the wcmatch patterns that together match what the glob does.

    Braces are expanded here, because a shell would keep `{a}` as it is and count through `{1..3}`.
    """
    patterns = {""}
    # For each open brace: the patterns before it, and its finished alternatives.
    braces: list[tuple[set[str], set[str]]] = []
    for match in _TOKEN.finditer(glob):
        token = match[0]
        if token == "{":
            braces.append((patterns, set()))
            patterns = {""}
        elif token == "," and braces:
            _, alternatives = braces[-1]
            alternatives.update(patterns)
            patterns = {""}
        elif token == "}" and braces:
            before, alternatives = braces.pop()
            patterns = _concatenate(before, alternatives | patterns)
        else:
            patterns = _concatenate(patterns, _translate_token(token))
    if braces:
        raise ValueError("has a { that is not closed")
    return patterns


def _concatenate(starts: set[str], ends: set[str]) -> set[str]:
    if len(starts) * len(ends) > MAX_PATTERNS:
        raise ValueError(f"has more than {MAX_PATTERNS:,} combinations; use fewer {{}} and **")
    return {start + end for start in starts for end in ends}


def _translate_token(token: str) -> set[str]:
    if token in ("*", "?"):
        return {token}
    if token.startswith("**"):  # wcmatch's ** crosses a slash only when it is a whole segment.
        return {"*", f"*/**{_SLASH}*"}
    if token == "[":
        raise ValueError("has a [ that is not closed")
    if token.startswith("["):
        return _translate_brackets(token)
    literal = token[-1] if token.startswith("\\") else token
    return {_SLASH.join(map(_escape, literal.split("/")))}


def _translate_brackets(token: str) -> set[str]:
    is_negated = token.startswith("[!") and token != "[!]"
    members = token[2:-1] if is_negated else token[1:-1]
    ranges = ""
    patterns = set()
    for first, last in re.findall(r"(.)(?:-(.))?", members, re.DOTALL):
        last = last or first
        if first > last:
            raise ValueError(f"is not valid: bad character range {first}-{last}")
        if first <= "/" <= last and not is_negated:
            patterns.add(_SLASH)
        # wcmatch allows no slash between brackets, so a range stops at the character next to it.
        ranges += f"{_escape(first.replace('/', '0'))}-{_escape(last.replace('/', '.'))}"
    patterns.add(f"[!{ranges}]" if is_negated else f"[{ranges}]")
    return patterns


def _escape(text: str) -> str:
    return re.sub(r"\W", r"\\\g<0>", text)
