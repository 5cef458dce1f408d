"""The list of commands, and the parser and help of each."""

import argparse
import re
import textwrap
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from fieldterm import __version__

COMMAND_GROUPS = {
    "Start here": {
        "search": "find blocks in every chat",
        "show": "show what a chat was for, what it changed and what it left open",
        "blame": "give each line of a file the chat and the request behind it",
        "lens": "write and read lenses: summaries that cite their chat",
        "chat": "talk to the agent in plain lines, without the app",
    },
    "Find and read chats": {
        "list": "list the chats, newest first",
        "outline": "show a chat as one line for each block",
        "read": "read a chat, or a range of it",
        "tree": "show a chat's branches",
        "recall": "answer a question from the archive, with citations",
        "projects": "list the projects, or merge or split them",
        "related": "list the chats that share a plan, a history or files with one",
        "stats": "show totals for the archive or one chat",
        "trajectory": "show a chat step by step, with times and costs, or follow it",
    },
    "See what a chat changed": {
        "diff": "show a chat's whole change as unified diffs",
        "why": "name the chats that made a commit",
    },
    "Continue or share a chat": {
        "resume": "continue a chat in the program that wrote it",
        "export": "write a chat or a lens as Markdown, HTML, JSON or ATIF",
        "team": "join a team's archive on PostgreSQL, and push chats to it",
    },
    "Look after the archive": {
        "index": "read chats into the archive",
        "embed": "set up or remove search by meaning",
        "label": "rename, star or tag a chat",
        "forget": "remove a chat from the archive for good",
    },
    "Give the agent work": {
        "ask": "give the agent one message or slash command",
        "mail": "list the agent's chats, or send one a message",
        "task": "give the agent a goal, and check what it makes",
        "eval": "run a suite of tasks to compare models and prompts",
    },
    "Run Python": {
        "box": "make, connect and run boxes of Python code",
        "study": "list, start, cancel and prune long-running builds",
        "rule": "show a rule, replay its cases, or review a change to it",
        "engine": "stop a document's background process, or print its boxes' log",
    },
    "Use your voice": {
        "transcribe": "turn the speech in an audio file into text",
        "speak": "say a text aloud, or write it to a WAV file",
        "ssh": "open the app on another machine, with this one's microphone",
    },
    "Connect other programs": {
        "mcp": "serve the archive to other agents over MCP",
        "acp": "offer the agent to an editor, over the Agent Client Protocol",
        "serve": "offer the agent to other agents over A2A",
    },
    "Set up": {
        "doctor": "show what is set up and what is missing",
        "account": "save a provider's key, or sign in through the browser",
        "completion": "print the script for Tab completion in a shell",
    },
}
COMMANDS = {name: purpose for group in COMMAND_GROUPS.values() for name, purpose in group.items()}
_URL_PASSWORD = re.compile(r"(?<=://)[^:/\s]*:\S*(?=@)|(?<=password=)[^\s&']+")


class _Parser(argparse.ArgumentParser):
    command = ""

    def error(self, message: str) -> NoReturn:
        """The message may quote an argument, and a misplaced URL may hold a password."""
        super().error(_URL_PASSWORD.sub("…", message))

    def format_help(self) -> str:
        """Add the examples to the help. They are not wrapped, so that they can be copied."""
        parts = [super().format_help()]
        if self.command == "ui":
            usage, description, options = parts[0].split("\n\n", 2)
            parts = [f"{usage}\n\n{description}\n", *_command_lists(), options]
        if self.command:
            shown = textwrap.indent("\n".join(examples()[self.command]), "  ")
            parts.append(f"examples:\n{shown}\n")
        return "\n".join(parts)


def _command_lists() -> Iterator[str]:
    for heading, group in COMMAND_GROUPS.items():
        lines = "".join(f"  {name:<12}{purpose}\n" for name, purpose in group.items())
        yield f"{heading}:\n{lines}"


def examples() -> dict[str, list[str]]:
    """Return the example lines of each command."""
    import tomllib

    table = tomllib.loads(Path(__file__).with_name("examples.toml").read_text("utf-8"))
    return {command: text.splitlines() for command, text in table.items()}


def module_for(command: str) -> ModuleType:
    return import_module(f"fieldterm.cli.{command}")


def parser_for(command: str) -> argparse.ArgumentParser:
    """Build the parser of one command. `ui` stands for `fieldterm` with no command."""
    if command == "ui":
        parser = _Parser(
            "fieldterm",
            "fieldterm [PATH ...] [--demo] [--doc DIR]\n       fieldterm COMMAND [--help] ...",
            "Read, search and zoom through your AI chats. With no command, opens the app.",
        )
        parser.add_argument("--version", action="version", version=f"fieldterm {__version__}")
    else:
        parser = _Parser(f"fieldterm {command}", description=COMMANDS[command])
    parser.command = command
    module_for(command).configure(parser)
    return parser
