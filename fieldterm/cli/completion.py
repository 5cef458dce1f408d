"""Tab completion in bash, zsh and fish. Only the command that is being typed is imported."""

import argparse
import os
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import argcomplete
from argcomplete.completers import DirectoriesCompleter, FilesCompleter

from fieldterm.chatlog.text import one_line
from fieldterm.cli.shared.parsers import COMMANDS, parser_for
from fieldterm.errors import FieldtermError

Offers = dict[str, str]
"""Each word, with what it is."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=["bash", "zsh", "fish"], help="the shell to print it for")


def run(args: argparse.Namespace) -> int:
    print(argcomplete.shellcode(["fieldterm"], use_defaults=False, shell=args.shell))
    return 0


def complete() -> NoReturn:
    """Answers the shell, which has started us with the line in the environment."""
    typed = os.environ.get("COMP_LINE", "")[: int(os.environ.get("COMP_POINT", 0))]
    _, command, *rest = [*f"{typed}…".split(), ""]
    if command in COMMANDS and rest[0]:
        parser = argparse.ArgumentParser("fieldterm")
        own = parser_for(command)
        parser.add_subparsers().add_parser(command, parents=[own], add_help=False)
    else:
        parser = own = parser_for("ui")
    for action in _actions(own):
        if completer := _completer_for(action, is_first_word=not rest[0] and parser is own):
            vars(action)["completer"] = completer
    argcomplete.autocomplete(parser, False, default_completer=lambda **_: ())  # type: ignore[arg-type]
    raise SystemExit(1)


def _actions(parser: argparse.ArgumentParser) -> Iterator[argparse.Action]:
    for action in parser._actions:
        yield action
        if isinstance(action, argparse._SubParsersAction):
            for below in action.choices.values():
                yield from _actions(below)


def _completer_for(action: argparse.Action, is_first_word: bool) -> Callable[..., Any] | None:
    """By the word that stands for the argument in the help."""

    def offer(find: Callable[[argparse.Namespace], Offers]) -> Callable[..., Offers]:
        def completer(parsed_args: argparse.Namespace, **_: object) -> Offers:
            try:  # A chat's title, or a box's name, may hold anything.
                found = find(parsed_args).items()
                return {word: one_line(about, 60) for word, about in found if word.isprintable()}
            except (FieldtermError, OSError):
                return {}

        return completer

    def commands_or_paths(prefix: str, **more: Any) -> Offers:
        fitting = {name: does for name, does in COMMANDS.items() if name.startswith(prefix)}
        return fitting or dict.fromkeys(FilesCompleter()(prefix, **more), "")

    word = "BOX" if action.dest in ("box", "parent", "child") else str(action.metavar)
    word = "LENS" if "lens's name" in (action.help or "") else word
    if word == "PATH" and is_first_word:
        return commands_or_paths
    if word in ("PATH", "FILE", "F", "DIR"):
        return DirectoriesCompleter() if word == "DIR" else FilesCompleter()
    return offer(_NAMED[word]) if word in _NAMED else None


def _chats(args: argparse.Namespace) -> Offers:
    from fieldterm.chatlog.store import Archive

    with Archive.open() as archive:
        return {chat.name: chat.title for chat in archive.chats()}


def _projects(args: argparse.Namespace) -> Offers:
    from fieldterm.chatlog.store import Archive

    with Archive.open() as archive:
        return {chat.project: "" for chat in archive.chats() if chat.project}


def _lenses(args: argparse.Namespace) -> Offers:
    from fieldterm.chatlog.store import Archive
    from fieldterm.lenses.library import Library

    with Archive.open() as archive:
        library = Library(archive)
        return {lens.name: "" for lens in library.lenses(library.open_chat(args.chat).info)}


def _boxes(args: argparse.Namespace) -> Offers:
    """From the manifest: a press of Tab should start no engine."""
    from fieldterm.notebook.documents.storage import DocumentFiles
    from fieldterm.notebook.locations import document_folder

    manifest = DocumentFiles(document_folder(getattr(args, "doc", None))).read_manifest()
    return {box.name: "" for box in manifest.boxes}


_NAMED = {"CHAT": _chats, "PROJECT": _projects, "LENS": _lenses, "BOX": _boxes}
