"""Finding the programs that a shell command runs, as opposed to those that it only mentions."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fieldterm.chatlog.work.paths import absolute_path

_HERE_DOCUMENT = re.compile(r"""<<-?[ ]?\\?(["']?)(\w+)\1([^\n]*+).*?(?:^\t*\2$|\Z)""", re.S | re.M)
_TOKEN = re.compile(
    r"""\#[^\n]*"""
    r"""|(?P<word>(?:[^\s;&|()"'\\]|(?<=>)&|\\[^\n]|"(?:[^"\\]|\\.)*+"|'[^']*+')++)"""
    r"""|\\\n|(?P<operator>&&|\|\||[;&|()\n])""",
    re.DOTALL,
)
_ASSIGNMENT = re.compile(r"\w+=")
_PREFIXES = {"if", "then", "else", "do", "{", "!", "env", "time", "command", "sudo", "exec"}
_SHELLS = {"sh", "bash", "zsh"}
_GIT_OPTIONS_WITH_VALUES = {"-C", "-c", "--git-dir", "--work-tree"}


class GitCall(NamedTuple):
    subcommand: str
    arguments: list[str]
    folder: str
    """Where it runs, which may be relative to the chat's folder, or "" for that folder."""
    needs_success: bool
    """True if it runs only when the program before it succeeded."""
    position: int
    """The number of programs that come before it."""


def git_calls(command: str, folder: str) -> list[GitCall]:
    """Return each run of git in a command that starts in `folder`."""
    if "git" not in command:
        return []
    calls = []
    for position, (operator, words) in enumerate(_programs(command)):
        folder = _folder_after(words, folder)
        if words[0].rpartition("/")[2] != "git":
            continue
        git_folder, rest = folder, words[1:]
        while rest and rest[0].startswith("-"):
            if rest[0] == "-C" and len(rest) > 1:
                git_folder = absolute_path(rest[1], git_folder)
            rest = rest[2:] if rest[0] in _GIT_OPTIONS_WITH_VALUES else rest[1:]
        if rest:
            calls.append(GitCall(rest[0], rest[1:], git_folder, operator == "&&", position))
    return calls


def starts_command(program: str, command: str) -> bool:
    """Whether the command runs this program."""
    return any(words[0].partition("<")[0] == program for _, words in _programs(command))


def folder_after(command: str, folder: str) -> str:
    """Return the folder in which a command ends that starts in `folder`."""
    for _, words in _programs(command):
        folder = _folder_after(words, folder)
    return folder


def _folder_after(words: list[str], folder: str) -> str:
    if words[0] in ("cd", "pushd") and len(words) > 1:
        return absolute_path(words[1], folder)
    return folder


def _programs(command: str) -> Iterator[tuple[str, list[str]]]:
    """Yield the words of each program that is run, with the operator that comes before it."""
    if "<<" in command:
        command = _HERE_DOCUMENT.sub(r"\3\n", command)
    operator = ""
    words: list[str] = []
    for word, next_operator in [*_TOKEN.findall(command), ("", ";")]:
        if word and (words or not (word in _PREFIXES or _ASSIGNMENT.match(word))):
            is_quoted = word[0] in "\"'" and word[-1] == word[0]
            words.append(word[1:-1] if is_quoted else word)
        elif next_operator and words:
            if len(words) > 2 and words[0] in _SHELLS and words[1] in ("-c", "-lc"):
                yield from _programs(words[2])
            else:
                yield operator, words
            operator, words = next_operator, []
