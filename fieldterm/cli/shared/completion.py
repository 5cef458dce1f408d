"""Answering a shell's request for Tab completion. Only the command being typed is imported."""

import argparse
import os
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import argcomplete
from argcomplete.completers import DirectoriesCompleter, FilesCompleter

from fieldterm.chatlog.text import one_line
from fieldterm.cli.shared.command import LENS_NAME_HELP
from fieldterm.cli.shared.parsers import COMMANDS, parser_for
from fieldterm.errors import FieldtermError

Completions = dict[str, str]
"""Maps each possible word to its description."""


def complete() -> NoReturn:
    """Print the completions for the line that the shell has put in the environment, and exit."""
    typed = os.environ.get("COMP_LINE", "")[: int(os.environ.get("COMP_POINT", 0))]
    # The added character makes the word at the cursor count, even if it is still empty.
    words = f"{typed}…".split()
    command = words[1] if len(words) > 1 else ""
    later_words = words[2:]
    if command in COMMANDS and later_words:
        command_parser = parser_for(command)
        parser = argparse.ArgumentParser("fieldterm")
        parser.add_subparsers().add_parser(command, parents=[command_parser], add_help=False)
    else:
        parser = command_parser = parser_for("ui")
    for action in _all_actions(command_parser):
        if completer := _completer_for(action, is_first_word=not later_words):
            vars(action)["completer"] = completer
    argcomplete.autocomplete(parser, False, default_completer=lambda **_: ())  # type: ignore[arg-type]
    raise SystemExit(1)


def _all_actions(parser: argparse.ArgumentParser) -> Iterator[argparse.Action]:
    for action in parser._actions:
        yield action
        if isinstance(action, argparse._SubParsersAction):
            for subparser in action.choices.values():
                yield from _all_actions(subparser)


def _completer_for(action: argparse.Action, is_first_word: bool) -> Callable[..., Any] | None:
    """Choose a completer by the argument's placeholder in the help, such as FILE."""
    placeholder = str(action.metavar)
    if action.help == LENS_NAME_HELP:
        placeholder = "LENS"
    elif action.dest in ("box", "parent", "child"):
        placeholder = "BOX"

    if placeholder == "PATH" and is_first_word:
        return _commands_or_paths
    if placeholder in ("PATH", "FILE", "F"):
        return FilesCompleter()
    if placeholder == "DIR":
        return DirectoriesCompleter()
    if placeholder in _FINDERS:
        return _make_completer(_FINDERS[placeholder])
    return None


def _make_completer(
    find: Callable[[argparse.Namespace], Completions],
) -> Callable[..., Completions]:
    def completer(parsed_args: argparse.Namespace, **_: object) -> Completions:
        try:
            found = find(parsed_args)
        except (FieldtermError, OSError):
            return {}
        # A chat's title or a box's name may hold any character.
        return {word: one_line(about, 60) for word, about in found.items() if word.isprintable()}

    return completer


def _commands_or_paths(prefix: str, **options: Any) -> Completions:
    commands = {name: summary for name, summary in COMMANDS.items() if name.startswith(prefix)}
    return commands or dict.fromkeys(FilesCompleter()(prefix, **options), "")


def _chats(args: argparse.Namespace) -> Completions:
    from fieldterm.chatlog.store import Archive

    with Archive.open() as archive:
        return {chat.name: chat.title for chat in archive.chats()}


def _projects(args: argparse.Namespace) -> Completions:
    from fieldterm.chatlog.store import Archive

    with Archive.open() as archive:
        return {chat.project: "" for chat in archive.chats() if chat.project}


def _lenses(args: argparse.Namespace) -> Completions:
    from fieldterm.chatlog.store import Archive
    from fieldterm.lenses.library import Library

    with Archive.open() as archive:
        library = Library(archive)
        return {lens.name: "" for lens in library.lenses(library.open_chat(args.chat).info)}


def _boxes(args: argparse.Namespace) -> Completions:
    """Read the names from the manifest, so that pressing Tab starts no engine."""
    from fieldterm.notebook.documents.storage import DocumentFiles
    from fieldterm.notebook.locations import document_folder

    manifest = DocumentFiles(document_folder(getattr(args, "doc", None))).read_manifest()
    return {box.name: "" for box in manifest.boxes}


_FINDERS = {"CHAT": _chats, "PROJECT": _projects, "LENS": _lenses, "BOX": _boxes}
