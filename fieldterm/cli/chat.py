"""`fieldterm chat`: the agent in plain lines that scroll, for slow links and screen readers."""

import argparse
import os
import select
import sys
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory
from prompt_toolkit.shortcuts import CompleteStyle

from fieldterm.agent.attachments.mentions import files_to_attach
from fieldterm.agent.checkout.location import scope_after
from fieldterm.agent.decisions import parse_decision
from fieldterm.agent.providers.models import NO_MODEL
from fieldterm.agent.types import AgentStatus, Approval, TurnResult
from fieldterm.chatlog.redaction import KnownSecrets
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.text import escape_controls
from fieldterm.cli.shared.agent import (
    CLIENT_NAME,
    TurnPrinter,
    add_agent_flags,
    models_and_permissions,
)
from fieldterm.cli.shared.checkout import chosen_document
from fieldterm.cli.shared.command import print_text, warn
from fieldterm.cli.shared.diffs import print_agent_diff
from fieldterm.cli.shared.line_dictation import LineDictation
from fieldterm.cli.shared.secret_prompt import ask_for_secret
from fieldterm.cli.shared.typeahead import take_typeahead
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.errors import FieldtermError
from fieldterm.files import open_to_append
from fieldterm.folders import data_folder
from fieldterm.provider_keys import provider_keys
from fieldterm.settings import load_settings

_LOCAL_COMMANDS = {
    "/box": "[BOX]  go to a box's chat, or the document's",
    "/quit": "leave",
}
_HOW_TO_ANSWER = "y (once), chat (always in this chat), n, your reason to refuse, or never: "
_HOW_TO_ANSWER_ONCE = "y (once), n, or your reason to refuse: "


def configure(parser: argparse.ArgumentParser) -> None:
    add_agent_flags(parser)


def run(args: argparse.Namespace) -> int:
    with Client.connect(chosen_document(args), CLIENT_NAME) as client:
        return _Session(client, args).run()


def _warn_of_refusal(answer: Future[TurnResult]) -> None:
    if error := answer.exception():
        warn(f"The message was not sent. {error}")


def _print_command_reply(answer: Future[TurnResult]) -> None:
    """For a command that was typed during a turn, such as `/agents`."""
    if error := answer.exception():
        warn(str(error))
    elif answer.result().ending == "command":
        print_text(answer.result().reply)


def _print_approval(approval: Approval) -> None:
    """Print the edits after the code, so that they are still in view at the question."""
    print_text(approval.detail)
    if approval.detail and any(diff.is_box for diff in approval.diffs):
        print_text("\nThe agent's edits that have not run yet:")
    for diff in approval.diffs:
        print_agent_diff(diff, sys.stdout)
    undo_hint = " Type undo to refuse, and undo those edits." if approval.can_undo else ""
    always_hint = f" Type a to always allow {approval.always} here." if approval.always else ""
    print_text(approval.question + undo_hint + always_hint)


class _History(FileHistory):
    """The history of typed lines, kept private and without provider keys."""

    def store_string(self, string: str) -> None:
        os.close(open_to_append(data_folder() / "chat-history"))  # This creates it as private.
        super().store_string(KnownSecrets(provider_keys()).hide(string))


class _Session(Completer):
    def __init__(self, client: Client, args: argparse.Namespace) -> None:
        self._client = client
        self._is_interactive = sys.stdin.isatty()
        self._models, self._permissions = models_and_permissions(
            args, attended=self._is_interactive
        )
        self._printer = TurnPrinter(client, args.box, streams=True)
        self._draft = ""
        """The text with which the next prompt begins."""
        self._to_attach = args.attach or ()

    def run(self) -> int:
        """Handle lines until the input ends. With piped input, any failure gives exit code 1."""
        label = self._models.label
        warn(f"Chat of {self._printer.state.title}, with {label}." if label else NO_MODEL)
        scope = self._permissions.scope
        warm = bool(self._models.main)
        checkout = scope.root if scope else ""
        self._client.request(p.ReadChat(self._printer.box, after=-1, warm=warm, checkout=checkout))
        failed = False
        for line in map(str.strip, self._prompt_lines() if self._is_interactive else sys.stdin):
            if line in ("/quit", "/exit"):
                break
            try:
                if line and not self._handle_line(line):
                    failed = True
                elif not line and self._is_interactive:
                    self._printer.print_new_records(quietly=not self._expects_turn)
                    self._printer.wait_for_builds(self._on_status)
            except p.EngineError as error:
                warn(str(error))
                failed = True
            except KeyboardInterrupt:
                if not self._is_interactive:
                    raise
        return 1 if failed and not self._is_interactive else 0

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        typed = document.text_before_cursor
        if typed.startswith("/") and " " not in typed:
            commands = self._printer.state.commands | _LOCAL_COMMANDS
            for name in commands:
                if name.startswith(typed):
                    yield Completion(name, -len(typed))
            return
        # A box's name may have several words, so it could have begun at any word typed.
        words = typed.split(" ")
        prefixes = [" ".join(words[start:]) for start in range(len(words))]
        for box in self._client.call(p.ListBoxes()).boxes:
            for prefix in prefixes:
                if box.name.lower().startswith(prefix.lower()):
                    yield Completion(box.name, -len(prefix), escape_controls(box.name))
                    break

    def _prompt_lines(self) -> Iterator[str]:
        warn("/help lists commands, Ctrl-T dictates, Ctrl-C stops a turn, and Ctrl-D leaves.")
        session: PromptSession[str] = PromptSession(
            history=_History(data_folder() / "chat-history"),
            completer=self,
            complete_while_typing=False,
            complete_style=CompleteStyle.READLINE_LIKE,
        )
        dictation = LineDictation(session, load_settings(), self._dictation_hints)
        try:
            while True:
                draft = self._draft
                self._draft = ""
                try:
                    yield session.prompt(default=draft, pre_run=lambda: self._watch_jobs(session))
                except KeyboardInterrupt:
                    dictation.discard()
                except EOFError:
                    return
        finally:
            dictation.close()

    @property
    def _expects_turn(self) -> bool:
        """Whether a turn may run that no typed line began, as when a background job ends."""
        status = self._printer.state.status
        return bool(status.jobs or status.children or status.scheduled or status.activity)

    def _watch_jobs(self, session: PromptSession[str]) -> None:
        """End the prompt with an empty line at such a turn or at mail, and keep what is typed."""

        async def watch() -> None:
            with suppress(FieldtermError):  # The next message reports it.
                await self._printer.wait_for_news(only_mail=not self._expects_turn)
                if not session.app.is_done:
                    self._draft = session.default_buffer.text
                    session.app.erase_when_done = True
                    session.app.exit(result="")

        session.app.erase_when_done = False
        session.app.create_background_task(watch())

    def _dictation_hints(self) -> list[str]:
        with Archive.open() as archive:
            return [*archive.recent_projects(10), *self._client.call(p.ReadVocabulary())]

    def _handle_line(self, line: str) -> bool:
        """Run a message or a command, and return whether it succeeded."""
        command, _, rest = line.partition(" ")
        if command == "/box":
            self._printer = TurnPrinter(self._client, rest.strip(), streams=True)
            print_text(f"Chat of {self._printer.state.title}.")
            return True
        try:
            self._permissions.scope = scope_after(line, self._permissions.scope)
        except FieldtermError as error:
            warn(str(error))
            return False
        on_status = self._on_status if self._is_interactive else None
        attach = ()
        if not line.startswith("/"):
            attach, self._to_attach = self._to_attach, ()
        typed = line if self._is_interactive else ""  # Piped text may be anyone's.
        files = files_to_attach(typed, self._permissions.scope, attach)
        result = self._printer.run_turn(line, self._models, self._permissions, on_status, files)
        if result.ending == "awaiting":
            self._printer.wait_for_builds(on_status)
        if result.ending in ("command", "asked"):
            print_text(result.reply)
        if line == "/help":
            print_text("\n".join(f"{name} {summary}" for name, summary in _LOCAL_COMMANDS.items()))
        if result.draft and not result.choices:
            self._draft = result.draft
        return not result.problem

    def _on_status(self, status: AgentStatus) -> None:
        """Queue what is typed during a turn, and ask for any approval that the turn needs.

        A line that was typed before a question appeared is a message, and never its answer.
        """
        while select.select([sys.stdin], [], [], 0)[0] and (line := self._read_line()):
            self._queue_message(line)
        approval = status.approval
        if approval is None:
            return
        self._printer.end_line()
        _print_approval(approval)
        *lines, unfinished = take_typeahead().split("\n")
        for line in lines:
            self._queue_message(line)
        if unfinished:
            self._draft += unfinished
            print_text("\nWhat you had begun to type is kept for the next prompt.")
        if approval.secret:
            secret = ask_for_secret(approval.secret)
            given = p.Approve(approval.id, "once" if secret else "no", self._printer.box, secret)
            self._client.request(given).exception()
            return
        print(_HOW_TO_ANSWER_ONCE if approval.is_once_only else _HOW_TO_ANSWER, end="", flush=True)
        answer = self._read_line()
        decision = parse_decision(answer)
        if decision is None:
            self._queue_message(answer)  # It is the reason for refusing.
        request = p.Approve(approval.id, decision or "no", self._printer.box)
        self._client.request(request).exception()

    def _queue_message(self, line: str) -> None:
        if not line.strip():
            return
        try:
            files = files_to_attach(line, self._permissions.scope)
        except FieldtermError as error:
            warn(str(error))
            return
        request = p.Say(line, self._printer.box, self._models, self._permissions, files)
        answer = self._client.request(request)
        if line.startswith("/"):
            answer.add_done_callback(_print_command_reply)
        elif files:
            answer.add_done_callback(_warn_of_refusal)

    def _read_line(self) -> str:
        return os.read(sys.stdin.fileno(), 1 << 16).decode(errors="replace")
