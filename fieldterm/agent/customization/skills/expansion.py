"""Fills in a skill's body: its arguments, its variables, and the output of its commands."""

import re
import shlex
from collections.abc import Awaitable, Callable

from fieldterm.agent.customization.skills.skill import COMMAND

RunCommand = Callable[[str], Awaitable[str]]
"""Takes a shell command, and returns the text that stands in its place."""
_PLACEHOLDER = re.compile(
    r"\$ARGUMENTS\[(?P<index>\d{1,3})\]|\$(?P<all>ARGUMENTS)\b|\$(?P<number>\d{1,3})\b"
    r"|\$\{(?P<variable>CLAUDE_\w+)\}"
)
_CHANGES_QUOTING = re.compile(r"""["'\\#]|<<|\(\(|\[\[|\$[\[{]""")


async def expand(body: str, arguments: str, variables: dict[str, str], run: RunCommand) -> str:
    """Commands are found before anything is filled in, so an argument cannot bring one."""
    values = _Values(arguments, variables)
    pieces = []
    for index, piece in enumerate(COMMAND.split(body)):
        if index % 2 == 0:
            pieces.append(values.fill_text(piece))
        elif command := values.fill_command(piece):
            pieces.append(await run(command))
        else:
            pieces.append(f"[Not run, since a value cannot be quoted safely in it: {piece}]")
    if arguments and not values.used_arguments:
        pieces.append(f"\n\nARGUMENTS: {arguments}")
    return "".join(pieces)


class _Values:
    def __init__(self, arguments: str, variables: dict[str, str]) -> None:
        self.used_arguments = False
        self._arguments = arguments
        self._variables = variables
        try:
            self._words = shlex.split(arguments)
        except ValueError:  # Prose has apostrophes.
            self._words = arguments.split()

    def fill_text(self, text: str) -> str:
        def value(match: re.Match[str]) -> str:
            words = self._words_for(match)
            if words is None:
                return match[0]
            return self._arguments if match["all"] else words[0]

        return _PLACEHOLDER.sub(value, text)

    def fill_command(self, command: str) -> str | None:
        """Quote each value as one word. Returns None if the command's own quotes could undo it."""
        words = [
            word
            for match in _PLACEHOLDER.finditer(command)
            for word in self._words_for(match) or ()
        ]
        needs_quotes = any(shlex.quote(word) != word for word in words)
        if needs_quotes and _CHANGES_QUOTING.search(_PLACEHOLDER.sub("", command)):
            return None

        def value(match: re.Match[str]) -> str:
            words = self._words_for(match)
            return match[0] if words is None else shlex.join(words)

        return _PLACEHOLDER.sub(value, command)

    def _words_for(self, match: re.Match[str]) -> list[str] | None:
        """Return a placeholder's value, or None if it has none and so stays, as a price must."""
        if name := match["variable"]:
            return [self._variables[name]] if name in self._variables else None
        if match["all"]:
            self.used_arguments = True
            return self._words
        index = int(match["index"] or match["number"])
        if index >= len(self._words):
            return None
        self.used_arguments = True
        return [self._words[index]]
