"""What `ask` and `chat` share: their flags, and printing a turn as it goes."""

import argparse
import sys
from collections.abc import Callable
from concurrent.futures import wait
from pathlib import Path

from fieldterm.agent.providers.models import Models, choose_models
from fieldterm.agent.types import AgentStatus, Permissions, TurnResult
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.text import escape_controls, one_line
from fieldterm.cli.shared.command import positive_number, warn
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.engine.evidence.calls import json_field_text
from fieldterm.settings import load_settings

CLIENT_NAME = "command line"
_LOOK_SECONDS = 0.1


def add_model_flags(
    parser: argparse.ArgumentParser, remote: str = "let archive text go to a remote model"
) -> None:
    parser.add_argument("--doc", metavar="DIR", help="the document's folder")
    parser.add_argument("--model", default="", help="a litellm name, such as ollama_chat/qwen3")
    parser.add_argument("--api-base", default="", metavar="URL", help="the model's server")
    parser.add_argument(
        "--context", type=positive_number, metavar="N", help="its window, in tokens"
    )
    parser.add_argument("--allow-remote", action="store_true", help=remote)
    parser.add_argument("--script", type=Path, metavar="FILE", help="replay calls, with no model")


def add_agent_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--box", default="", help="talk in this box's chat, not the document's")
    parser.add_argument("--yes", action="store_true", help="approve every tool call")
    add_model_flags(parser)
    parser.add_argument(
        "--rounds", type=positive_number, default=24, metavar="N", help="the cap: 24, at most 64"
    )


def chosen_models(args: argparse.Namespace) -> Models:
    settings = load_settings()
    for problem in settings.problems:
        warn(problem)
    settings.context_tokens = args.context or settings.context_tokens
    settings.model_calls_tools &= not getattr(args, "no_tools", False)
    return choose_models(settings, args.model, args.api_base, args.script)


def models_and_permissions(args: argparse.Namespace, attended: bool) -> tuple[Models, Permissions]:
    return chosen_models(args), Permissions(attended, args.yes, args.allow_remote, args.rounds)


class RecordFormatter:
    """Puts a log's calls and notes into words."""

    def __init__(self) -> None:
        self._tools: dict[str, str] = {}

    def format(self, line: r.Record) -> str:
        if isinstance(line, r.Replied):
            self._tools |= {call.id: call.tool for call in line.calls}
        elif isinstance(line, r.Result):
            failure = f"failed: {one_line(json_field_text('message', line.text) or line.text, 200)}"
            return f"[{self._tools.get(line.call, 'tool')} {'ok' if line.ok else failure}]"
        elif isinstance(line, r.Nested):
            return f"  {line.text}"
        elif isinstance(line, r.Note) and line.kind != "reply" and not line.fork:
            return line.text
        return ""


class TurnPrinter:
    """Prints calls and notes on stderr, and with `streams`, the words of replies on stdout."""

    def __init__(self, client: Client, box: str, streams: bool) -> None:
        self._client, self._streams = client, streams
        self.state = client.call(p.ReadChat(box, after=-1))
        self.box = "" if self.state.key == p.DOCUMENT_CHAT else self.state.key
        self._narrator = RecordFormatter()
        self._mid_line = False

    def say(
        self,
        text: str,
        models: Models,
        permissions: Permissions,
        attend: Callable[[AgentStatus], None] | None = None,
    ) -> TurnResult:
        """Ctrl-C stops the turn. A hang-up leaves it going."""
        self.catch_up(quietly=not self.state.status.awaiting)
        answer = self._client.request(p.Say(text, self.box, models, permissions))
        try:
            while not wait([answer], _LOOK_SECONDS).done:
                self.catch_up()
                if attend:
                    attend(self.state.status)
        except (KeyboardInterrupt, BrokenPipeError):
            self._client.call(p.StopTurn(self.box))
            raise
        finally:
            if not self._client.closed.is_set():
                self.catch_up()
            self.end_line()
        return answer.result()

    def follow_wait(self, attend: Callable[[AgentStatus], None] | None) -> None:
        """Until the turn that the builds begin has ended. Ctrl-C leaves the chat waiting."""
        try:
            while self.state.status.awaiting or self.state.status.activity:
                self._client.closed.wait(_LOOK_SECONDS)
                self.catch_up()
                if attend:
                    attend(self.state.status)
        except KeyboardInterrupt:
            self._client.call(p.StopTurn(self.box))
            if self.state.status.awaiting:
                warn("\nThe chat still waits. /stop-waiting ends that.")
            raise
        finally:
            self.end_line()

    def catch_up(self, quietly: bool = False) -> None:
        read = self.state.after + len(self.state.lines)
        self.state = self._client.call(p.ReadChat(self.box, self.state.reading, read))
        for line in () if quietly else self.state.lines:
            if isinstance(line, r.Words) and self._streams and not line.thinking:
                print(escape_controls(line.text), end="", flush=True)
                self._mid_line = not line.text.endswith("\n")
            elif words := self._narrator.format(line):
                self.end_line()
                warn(words)
            elif isinstance(line, r.Replied):
                self.end_line()

    def end_line(self) -> None:
        if self._mid_line:
            print(file=sys.stdout, flush=True)
        self._mid_line = False
