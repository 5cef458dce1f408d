"""Patterns of calls: a glob of tools' names, as `repo.*`, or of commands, as `bash(git log*)`."""

import re
from fnmatch import fnmatchcase
from typing import NamedTuple

from fieldterm.sandbox.shell_syntax import parse

_WITH_COMMAND = re.compile(r"([^()]+)\((.*)\)", re.DOTALL)
_SETS_VARIABLE = re.compile(r"(?:^|[\s;&|(`])\w+\+?=|\b(?:export|declare|typeset|unset|for)\s")


class Call(NamedTuple):
    tool: str
    command: str = ""
    """The shell command that it would run, if any."""

    def is_covered_by(self, pattern: str) -> bool:
        """Whether the pattern matches all that the call does, as it must to allow it."""
        tool_glob, command_glob = _split(pattern)
        if not self._has_name(tool_glob):
            return False
        if command_glob is None:
            return True
        script = parse(self.command)
        writes = any(target.writes and target.path != "/dev/null" for target in script.redirections)
        # A variable such as PATH or GIT_PAGER can make an allowed program run any other.
        if writes or _SETS_VARIABLE.search(self.command) or not script.understood:
            return False
        matches = [fnmatchcase(" ".join(part.words), command_glob) for part in script.commands]
        return bool(matches) and all(matches)

    def is_touched_by(self, pattern: str) -> bool:
        """Whether the pattern matches any part of the call, which is enough to hold it back."""
        tool_glob, command_glob = _split(pattern)
        if not self._has_name(tool_glob):
            return False
        if command_glob is None:
            return True
        parts = parse(self.command).commands
        lines = [" ".join(part.words) for part in parts]
        lines += [" ".join([part.program, *part.arguments]) for part in parts]
        return any(fnmatchcase(line, command_glob) for line in lines)

    def _has_name(self, glob: str) -> bool:
        """`repo.read` and `repo_read`, which is how a model knows it, are one tool."""
        return fnmatchcase(self.tool.replace(".", "_"), glob.replace(".", "_"))


def _split(pattern: str) -> tuple[str, str | None]:
    match = _WITH_COMMAND.fullmatch(pattern)
    return (match[1], match[2]) if match else (pattern, None)
