"""What the commands that use a model share: their flags, and printing a turn as it runs."""

import argparse
import asyncio
import sys
from collections.abc import Callable
from concurrent.futures import wait
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

from fieldterm.agent.providers.models import ROLES, Models, choose_models
from fieldterm.agent.providers.roles import with_named_role
from fieldterm.agent.types import MODES, AgentStatus, Permissions, TurnResult
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.senders import sender_label
from fieldterm.chatlog.text import escape_controls, format_count, one_line
from fieldterm.cli.shared.checkout import add_checkout_flags, chosen_scope
from fieldterm.cli.shared.children import ChildLines
from fieldterm.cli.shared.command import DOC_HELP, add_here_flag, positive_number, warn
from fieldterm.cli.shared.diffs import print_agent_diff
from fieldterm.cli.shared.tool_flags import add_tool_flags, tool_switches
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.engine.evidence.calls import json_field_text
from fieldterm.errors import FieldtermError
from fieldterm.files import read_text
from fieldterm.settings import Thinking, load_settings

CLIENT_NAME = "command line"
_POLL_SECONDS = 0.1
_IDLE_POLL_SECONDS = 0.5
_MAX_DIFF_LINES = 40
_MAX_MAIL_LINES = 20

AGENT_REMOTE_HELP = "let archive text go to a remote model, MCP server, A2A peer or any web site"


def add_model_flags(
    parser: argparse.ArgumentParser, remote: str = "allow sending archive text to a remote model"
) -> None:
    parser.add_argument("--doc", metavar="DIR", help=DOC_HELP)
    add_here_flag(parser)
    parser.add_argument(
        "--model", default="", help="the model's litellm name, such as ollama_chat/qwen3"
    )
    parser.add_argument(
        "--api-base", default="", metavar="URL", help="the address of the model's server"
    )
    parser.add_argument("--role", choices=ROLES, help="use this role's models from the settings")
    levels = [level for level in get_args(Thinking) if level]
    parser.add_argument("--thinking", choices=levels, help="how much the model thinks")
    parser.add_argument(
        "--context", type=positive_number, metavar="N", help="the model's context window, in tokens"
    )
    parser.add_argument("--allow-remote", action="store_true", help=remote)
    parser.add_argument(
        "--script", type=Path, metavar="FILE", help="replay this file's tool calls, with no model"
    )


def add_agent_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--box", default="", help="talk in this box's chat, not the document's")
    parser.add_argument("--yes", action="store_true", help="approve every tool call")
    parser.add_argument(
        "--attach",
        action="append",
        type=Path,
        metavar="FILE",
        help="attach a text or a picture to the first message",
    )
    add_checkout_flags(parser)
    add_turn_flags(parser)
    add_model_flags(parser, remote=AGENT_REMOTE_HELP)


def add_turn_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `chosen_permissions` reads, but for `--allow-remote`."""
    parser.add_argument(
        "--approval-mode", choices=MODES, metavar="MODE", help=f"one of {', '.join(MODES)}"
    )
    system_prompt = parser.add_mutually_exclusive_group()
    system_prompt.add_argument(
        "--system-prompt", metavar="TEXT", help="replace the agent's main instructions"
    )
    system_prompt.add_argument(
        "--system-prompt-file", type=Path, metavar="FILE", help="replace them with this file"
    )
    add_tool_flags(parser)
    parser.add_argument(
        "--rounds",
        type=positive_number,
        default=24,
        metavar="N",
        help="the most model calls in one turn (default 24, at most 64)",
    )


def chosen_models(args: argparse.Namespace) -> Models:
    """Choose the models from the flags and the settings."""
    settings = load_settings()
    for problem in settings.problems:
        warn(problem)
    settings.context_tokens = args.context or settings.context_tokens
    if getattr(args, "no_tools", False):
        settings.model_calls_tools = False
    models = choose_models(settings, args.model, args.api_base, args.script)
    if args.role:
        if args.model or args.api_base or args.script:
            raise FieldtermError("--role cannot be used with --model, --api-base or --script.")
        models = with_named_role(models, args.role)
    if args.thinking:
        models = models.map(lambda model: replace(model, thinking=args.thinking))
    return models


def chosen_permissions(args: argparse.Namespace, attended: bool) -> Permissions:
    permissions = Permissions(attended, allow_remote=args.allow_remote, rounds=args.rounds)
    permissions.mode = args.approval_mode
    permissions.tools = tool_switches(args)
    permissions.load_tools = args.load_tools
    permissions.system_prompt = args.system_prompt
    if args.system_prompt_file:
        permissions.system_prompt = read_text(args.system_prompt_file)
    return permissions


def models_and_permissions(args: argparse.Namespace, attended: bool) -> tuple[Models, Permissions]:
    permissions = chosen_permissions(args, attended)
    permissions.yes = args.yes
    permissions.scope = chosen_scope(args)
    return chosen_models(args), permissions


class RecordFormatter:
    """Describes the tool results and notes of a chat's log, one line for each."""

    def __init__(self) -> None:
        self._tool_by_call: dict[str, str] = {}
        self._children = ChildLines()

    def format(self, record: r.Record) -> str:
        """Return the line for this record, or an empty string if it needs none."""
        if isinstance(record, r.Replied):
            self._tool_by_call |= {call.id: call.tool for call in record.calls}
        elif isinstance(record, r.Result):
            tool = self._tool_by_call.get(record.call, "tool")
            if record.ok:
                return f"[{tool} ok]"
            message = json_field_text("message", record.text) or record.text
            return f"[{tool} {record.cancelled or 'failed'}: {one_line(message, 200)}]"
        elif isinstance(record, r.Attached):
            return record.description
        elif isinstance(record, r.Steer | r.Wake) and record.about_jobs:
            return "\n".join(line for line in record.text.split("\n") if line.startswith("Job "))
        elif isinstance(record, r.Steer | r.Wake) and record.mail:
            return _format_mail(record.mail)
        elif isinstance(record, r.Child):
            return self._children.format(record)
        elif isinstance(record, r.Nested):
            return f"  {record.text}"
        elif isinstance(record, r.Summary):
            return f"[{record.kind} summary by {record.author}: /zoom shows what it cites]"
        elif isinstance(record, r.Note) and record.kind != "reply" and not record.fork:
            return record.text
        return ""


def _format_mail(mail: r.Mail) -> str:
    """The text is quoted, so that it cannot pass for one of our own lines."""
    lines = escape_controls(mail.text).splitlines()
    quoted = [f"> {line}" for line in lines[:_MAX_MAIL_LINES]]
    if len(lines) > _MAX_MAIL_LINES:
        quoted.append(f"… and {format_count(len(lines) - _MAX_MAIL_LINES, 'more line')}")
    return "\n".join([f"[{sender_label(mail)}]", *quoted])


def _has_mail(records: list[r.Record]) -> bool:
    return any(isinstance(record, r.Steer | r.Wake) and record.mail for record in records)


class TurnPrinter:
    """Prints tool calls and notes on stderr. With `streams`, it also prints replies on stdout."""

    def __init__(self, client: Client, box: str, streams: bool) -> None:
        self._client = client
        self._streams = streams
        self.state = client.call(p.ReadChat(box, after=-1))
        self.box = "" if self.state.key == p.DOCUMENT_CHAT else self.state.key
        self._formatter = RecordFormatter()
        self._is_mid_line = False

    def run_turn(
        self,
        text: str,
        models: Models,
        permissions: Permissions,
        on_status: Callable[[AgentStatus], None] | None = None,
        files: dict[str, str] | None = None,
    ) -> TurnResult:
        """Send a message and print its turn. Ctrl-C stops the turn, but a hang-up does not."""
        status = self.state.status
        expects_news = status.awaiting or status.jobs or status.children or status.scheduled
        self.print_new_records(quietly=not expects_news)
        future = self._client.request(p.Say(text, self.box, models, permissions, files or {}))
        try:
            while not wait([future], _POLL_SECONDS).done:
                self.print_new_records()
                if on_status:
                    on_status(self.state.status)
        except (KeyboardInterrupt, BrokenPipeError):
            self._client.call(p.StopTurn(self.box))
            raise
        finally:
            if not self._client.closed.is_set():
                self.print_new_records()
            self.end_line()
        return future.result()

    def wait_for_builds(self, on_status: Callable[[AgentStatus], None] | None) -> None:
        """Wait for the builds, and print the turn that follows. Ctrl-C leaves the chat waiting."""
        try:
            while (
                self.state.status.awaiting
                or self.state.status.activity
                or self.state.status.approval
            ):
                self._client.closed.wait(_POLL_SECONDS)
                self.print_new_records()
                if on_status:
                    on_status(self.state.status)
        except KeyboardInterrupt:
            self._client.call(p.StopTurn(self.box))
            if self.state.status.awaiting:
                warn("\nThe chat still waits. /stop-waiting ends that.")
            raise
        finally:
            self.end_line()

    async def wait_for_news(self, only_mail: bool) -> None:
        """Return at new mail. Unless `only_mail`, any new line or a question counts too."""
        reading, records_read = self.state.reading, self.state.after + len(self.state.lines)
        while True:
            await asyncio.sleep(_IDLE_POLL_SECONDS)
            request = self._client.request(p.ReadChat(self.box, reading, records_read))
            # The client cannot take back a request, so its future must not be cancelled.
            state = await asyncio.shield(asyncio.wrap_future(request))
            if _has_mail(state.lines):
                return
            if not only_mail and (state.lines or state.status.approval):
                return
            reading, records_read = state.reading, state.after + len(state.lines)

    def print_new_records(self, quietly: bool = False) -> None:
        records_read = self.state.after + len(self.state.lines)
        was_behind = self.state.status.behind
        self.state = self._client.call(p.ReadChat(self.box, self.state.reading, records_read))
        if quietly and not _has_mail(self.state.lines):
            return
        for record in self.state.lines:
            if isinstance(record, r.Words) and self._streams and not record.thinking:
                print(escape_controls(record.text), end="", flush=True)
                self._is_mid_line = not record.text.endswith("\n")
            elif text := self._formatter.format(record):
                self.end_line()
                warn(text)
                self._print_diffs(record)
            elif isinstance(record, r.Replied):
                self.end_line()
        if self.state.status.behind not in ("", was_behind):
            self.end_line()
            warn(f"Waiting for {one_line(self.state.status.behind, 80)} to finish.")

    def _print_diffs(self, record: r.Record) -> None:
        """Show a person what a call changed. Redirected stderr keeps to one line for each call."""
        if isinstance(record, r.Result) and sys.stderr.isatty():
            for diff in record.diffs:
                print_agent_diff(diff, sys.stderr, _MAX_DIFF_LINES)

    def end_line(self) -> None:
        if self._is_mid_line:
            print(file=sys.stdout, flush=True)
        self._is_mid_line = False
