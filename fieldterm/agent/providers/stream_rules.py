"""Stream rules, which stop a response that matches a pattern and give the model a reminder."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from fieldterm.chatlog.text import one_line
from fieldterm.settings import StreamRule

MAX_FIRED_IN_TURN = 3
RETRY_SECONDS = 0.05
_MATCH_SECONDS = 0.1
_LOOK_BACK_CHARS = 1000
"""How far back each new piece is matched. A longer match is found when the response ends."""
_JSON_ESCAPE = re.compile(r'\\(u[0-9a-fA-F]{4}|["\\/nrt])')
_CONTROL_BY_LETTER = {"n": "\n", "r": "\r", "t": "\t"}
_REPLY, _THINKING = "reply", "thinking"
Warn = Callable[[str], None]


class RuleMatchedError(Exception):
    """Ends a stream. Nothing that the response has called for is run."""

    def __init__(self, rule: StreamRule) -> None:
        super().__init__(rule.name)
        self.rule = rule


class _Pattern(NamedTuple):
    rule: StreamRule
    compiled: Any


class StreamRules:
    """Watches the responses of one turn. Its `on_` methods raise RuleMatchedError."""

    def __init__(self, rules: Iterable[StreamRule], warn: Warn) -> None:
        self._warn = warn
        self._patterns = [pattern for rule in rules for pattern in self._compile(rule)]
        self._fired = 0
        self._texts: defaultdict[str | int, str] = defaultdict(str)
        """The response so far: its reply, its thinking, and each call's arguments by position."""

    def begin_response(self) -> None:
        self._texts.clear()

    def on_text(self, piece: str, is_thinking: bool) -> None:
        self._add(_THINKING if is_thinking else _REPLY, piece)

    def on_arguments(self, call: int, piece: str) -> None:
        self._add(call, piece)

    def on_end(self) -> None:
        for source in self._texts:
            self._match(source, start=0, is_complete=True)

    def _compile(self, rule: StreamRule) -> list[_Pattern]:
        import regex  # Unlike `re`, it can put a time limit on a match.

        patterns = []
        for text in rule.patterns:
            try:
                compiled = regex.compile(text)
            except (regex.error, ValueError, RecursionError, OverflowError) as error:
                self._warn_of_pattern(rule, text, f"is not valid: {error}")
            else:
                patterns.append(_Pattern(rule, compiled))
        return patterns

    def _add(self, source: str | int, piece: str) -> None:
        if piece and self._patterns:
            start = max(0, len(self._texts[source]) - _LOOK_BACK_CHARS)
            self._texts[source] += piece
            self._match(source, start, is_complete=False)

    def _match(self, source: str | int, start: int, is_complete: bool) -> None:
        text = self._texts[source]
        if isinstance(source, int):
            text, start = _unescaped(text, start)
        for pattern in list(self._patterns):
            if source == _THINKING and not pattern.rule.thinking:
                continue
            try:
                match = pattern.compiled.search(text, start, timeout=_MATCH_SECONDS)
            except TimeoutError:
                self._patterns.remove(pattern)
                self._warn_of_pattern(pattern.rule, pattern.compiled.pattern, "is too slow")
                continue
            # At the end of what has come so far, `\b` or `$` may be undone by the next piece.
            if match and (is_complete or match.end() < len(text)):
                self._retire(pattern.rule)
                raise RuleMatchedError(pattern.rule)

    def _retire(self, rule: StreamRule) -> None:
        self._fired += 1
        self._patterns = [pattern for pattern in self._patterns if pattern.rule is not rule]
        if self._fired == MAX_FIRED_IN_TURN:
            self._patterns = []

    def _warn_of_pattern(self, rule: StreamRule, pattern: str, problem: str) -> None:
        self._warn(
            f"The pattern '{one_line(pattern, 60)}' of the stream rule"
            f" '{one_line(rule.name, 60)}' is ignored, because it {problem}."
        )


def _unescaped(json: str, start: int) -> tuple[str, int]:
    """Undo the escapes of unfinished JSON from near `start`, so that patterns see the real code.

    Returns the text, and where to search it from, so that `^` does not match at the cut.
    """
    while start and "\\" in json[max(0, start - 5) : start]:  # Never cut inside an escape.
        start -= 1
    return _JSON_ESCAPE.sub(_escaped_character, json[start:]), min(start, 1)


def _escaped_character(escape: re.Match[str]) -> str:
    code = escape[1]
    if code.startswith("u"):
        return chr(int(code[1:], 16))
    return _CONTROL_BY_LETTER.get(code, code)
