"""The agent in line mode: plain lines that scroll, for slow links and screen readers."""

import argparse
import os
import select
import sys
from collections.abc import Iterator

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory
from prompt_toolkit.shortcuts import CompleteStyle

from fieldterm.agent.decisions import parse_decision
from fieldterm.agent.providers.models import NO_MODEL
from fieldterm.agent.types import AgentStatus
from fieldterm.chatlog.redaction import KnownSecrets
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.text import escape_controls
from fieldterm.cli.shared.agent import (
    CLIENT_NAME,
    TurnPrinter,
    add_agent_flags,
    models_and_permissions,
)
from fieldterm.cli.shared.command import print_text, warn
from fieldterm.cli.shared.line_dictation import LineDictation
from fieldterm.cli.shared.typeahead import take_typeahead
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.files import open_to_append
from fieldterm.folders import data_folder
from fieldterm.notebook.locations import document_folder
from fieldterm.provider_keys import provider_keys
from fieldterm.settings import load_settings

_OWN_COMMANDS = {"/box": "[BOX]  go to a box's chat, or the document's", "/quit": "leave"}
_HOW_TO_ANSWER = "y (once), chat (always in this chat), n, your reason to refuse, or never: "


def configure(parser: argparse.ArgumentParser) -> None:
    add_agent_flags(parser)


def run(args: argparse.Namespace) -> int:
    with Client.connect(document_folder(args.doc), CLIENT_NAME) as client:
        return _Session(client, args).run()


class _History(FileHistory):
    def store_string(self, string: str) -> None:
        os.close(open_to_append(data_folder() / "chat-history"))  # So that it is made private.
        super().store_string(KnownSecrets(provider_keys()).hide(string))


class _Session(Completer):
    def __init__(self, client: Client, args: argparse.Namespace) -> None:
        self._client, self._at_a_terminal = client, sys.stdin.isatty()
        self._models, self._leave = models_and_permissions(args, attended=self._at_a_terminal)
        self._follower = TurnPrinter(client, args.box, streams=True)
        self._draft = ""

    def run(self) -> int:
        """Fed from a pipe, it fails if any line did."""
        label, failed = self._models.label, False
        warn(f"Chat of {self._follower.state.title}, with {label}." if label else NO_MODEL)
        self._client.request(p.ReadChat(self._follower.box, after=-1, warm=bool(self._models.main)))
        for line in map(str.strip, self._typed() if self._at_a_terminal else sys.stdin):
            if line in ("/quit", "/exit"):
                break
            try:
                failed |= bool(line) and not self._take(line)
            except p.EngineError as error:
                warn(str(error))
                failed = True
            except KeyboardInterrupt:
                if not self._at_a_terminal:
                    raise
        return int(failed and not self._at_a_terminal)

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor
        if typed.startswith("/") and " " not in typed:
            commands = self._follower.state.commands | _OWN_COMMANDS
            yield from (
                Completion(name, -len(typed)) for name in commands if name.startswith(typed)
            )
            return
        starts = [0, *(at + 1 for at, character in enumerate(typed) if character == " ")]
        for box in self._client.call(p.ListBoxes()).boxes:  # A name may be several words.
            for begun in (typed[start:] for start in starts):
                if box.name.lower().startswith(begun.lower()):
                    yield Completion(box.name, -len(begun), escape_controls(box.name))
                    break

    def _typed(self) -> Iterator[str]:
        warn("/help lists the commands, Ctrl-T dictates, Ctrl-C stops a turn, and Ctrl-D leaves.")
        session: PromptSession[str] = PromptSession(
            history=_History(data_folder() / "chat-history"),
            completer=self,
            complete_while_typing=False,
            complete_style=CompleteStyle.READLINE_LIKE,
        )
        dictation = LineDictation(session, load_settings(), self._vocabulary)
        try:
            while True:
                draft, self._draft = self._draft, ""
                try:
                    yield session.prompt(default=draft)
                except KeyboardInterrupt:
                    dictation.discard()
                except EOFError:
                    return
        finally:
            dictation.close()

    def _vocabulary(self) -> list[str]:
        with Archive.open() as archive:
            return [*archive.recent_projects(10), *self._client.call(p.ReadVocabulary())]

    def _take(self, line: str) -> bool:
        command, _, rest = line.partition(" ")
        if command == "/box":
            self._follower = TurnPrinter(self._client, rest.strip(), streams=True)
            print_text(f"Chat of {self._follower.state.title}.")
            return True
        attend = self._attend if self._at_a_terminal else None
        report = self._follower.say(line, self._models, self._leave, attend)
        if report.ending == "awaiting":
            self._follower.follow_wait(attend)
        if report.ending in ("command", "asked"):
            print_text(report.reply)
        if line == "/help":
            print_text("\n".join(f"{name} {words}" for name, words in _OWN_COMMANDS.items()))
        if report.draft and not report.choices:
            self._draft = report.draft
        return not report.problem

    def _attend(self, status: AgentStatus) -> None:
        """A line that was typed before a question appeared is a message, never its answer."""
        while select.select([sys.stdin], [], [], 0)[0] and (line := self._line()):
            self._queue(line)
        if approval := status.approval:
            self._follower.end_line()
            print_text(f"{approval.detail}\n{approval.question}")
            *lines, unfinished = take_typeahead().split("\n")
            for line in lines:
                self._queue(line)
            if unfinished:
                self._draft += unfinished
                print_text("\nWhat you had begun to type is kept for the next prompt.")
            print(_HOW_TO_ANSWER, end="", flush=True)
            answer = self._line()
            if (decision := parse_decision(answer)) is None:
                self._queue(answer)  # It is the reason for refusing.
            request = p.Approve(approval.id, decision or "no", self._follower.box)
            self._client.request(request).exception()

    def _queue(self, line: str) -> None:
        if line.strip():
            self._client.request(p.Say(line, self._follower.box, self._models, self._leave))

    def _line(self) -> str:
        return os.read(sys.stdin.fileno(), 1 << 16).decode(errors="replace")
