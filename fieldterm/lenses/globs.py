"""The globs that choose the chats of a series."""

import re
from collections.abc import Iterator

from fieldterm.errors import FieldtermError

_TOKEN = re.compile(r"\*{2,}|\\.|\[!?[^\]]+\]|[^*?\\\[{},]+|.", re.DOTALL)
_LITERAL = r"(?:\\.|[^*?\\\[{},])++"
_LIST_OF_NAMES = re.compile(rf"\{{{_LITERAL}(?:,{_LITERAL})*+\}}", re.DOTALL)
_Step = str | re.Pattern[str]
"""A star, a brace or a comma; or a pattern that matches in one way only."""


class Glob:
    """`*` and `?` stop at a slash and `**` does not; `[ab]`, `[!ab]` and `{a,b}` choose."""

    def __init__(self, glob: str) -> None:
        # A story can list thousands of chats by name, too many to try in turn against each.
        self._names = _listed_names(glob)
        try:
            self._steps = [] if self._names else list(_steps(glob))
        except (ValueError, re.error) as error:
            cause = f"is not valid: {error.msg}" if isinstance(error, re.error) else error
            raise FieldtermError(f"the glob '{glob}' {cause}") from None

    def matches(self, name: str) -> bool:
        """Follows every way at once: a regex would try each in turn, exponentially many."""
        if self._names:
            return name in self._names
        places = {0}
        choices: list[tuple[set[int], set[int]]] = []  # Where each began, and where it may end.
        for step in self._steps:
            if isinstance(step, re.Pattern):
                places = {found.end() for at in places if (found := step.match(name, at))}
            elif step == "{":
                choices.append((places, set()))
            elif step == ",":
                choices[-1][1].update(places)
                places = choices[-1][0]
            elif step == "}":
                places = places | choices.pop()[1]
            elif places:
                places = set(_after_star(name, places, crosses_slash=step == "**"))
            if not (places or choices):
                return False
        return len(name) in places


def _listed_names(glob: str) -> set[str]:
    """The names of `{a,b}`, if that is all of the glob and it has no wildcard."""
    if not _LIST_OF_NAMES.fullmatch(glob):
        return set()
    escaped = re.findall(_LITERAL, glob[1:-1], re.DOTALL)
    return {re.sub(r"\\(.)", r"\1", name, flags=re.DOTALL) for name in escaped}


def _after_star(name: str, places: set[int], crosses_slash: bool) -> Iterator[int]:
    is_reached = False
    for at in range(min(places), len(name) + 1):
        if is_reached := is_reached or at in places:
            yield at
            is_reached = crosses_slash or not name.startswith("/", at)


def _steps(glob: str) -> Iterator[_Step]:
    depth = 0
    for found in _TOKEN.finditer(glob):  # Not all at once: an unclosed [ is slow to find.
        token = found[0]
        if token == "{" or (depth and token in (",", "}")):
            depth += (token == "{") - (token == "}")
            yield token
        elif token == "[":
            raise ValueError("has a [ that is not closed")
        elif token.startswith("["):
            negation = "^/" if token.startswith("[!") and len(token) > 3 else ""
            members = token[2 if negation else 1 : -1].split("-")
            yield re.compile(f"[{negation}{'-'.join(map(re.escape, members))}]")
        elif token.startswith("*"):
            yield token[:2]
        else:
            literal = token[-1] if token.startswith("\\") else token
            yield re.compile("[^/]" if token == "?" else re.escape(literal))
    if depth:
        raise ValueError("has a { that is not closed")
