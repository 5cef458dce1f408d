"""A sub-agent is a short chat with its own instructions and tools. Its log is not kept."""

import asyncio
import tempfile
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from fieldterm.agent.chat_log import ChatLog
from fieldterm.agent.context import ContextPart, Warn
from fieldterm.agent.events import Activity, Event
from fieldterm.agent.hooks import no_hooks
from fieldterm.agent.loop import TurnSetup, run_turn
from fieldterm.agent.providers.client import ModelClient
from fieldterm.agent.providers.history import History
from fieldterm.agent.providers.models import NO_MODEL, Models
from fieldterm.agent.providers.scripted import ScriptedModel
from fieldterm.agent.states import BranchStates
from fieldterm.agent.tools.approvals import Approvals, Approver
from fieldterm.agent.tools.definition import Tool
from fieldterm.agent.tools.toolset import ToolSet
from fieldterm.agent.turn_log import TurnLog
from fieldterm.agent.types import Permissions, TurnResult
from fieldterm.chatlog.redaction import KnownSecrets
from fieldterm.chatlog.sources.own import records as r
from fieldterm.errors import FieldtermError
from fieldterm.lenses.record import ModelUsage
from fieldterm.settings import load_settings

Send = Callable[[str], Awaitable[TurnResult]]


class SubagentRunner:
    """Runs the sub-agents of one job, and adds up what they use.

    Whoever makes one must have the person's consent for these models to see archive text.
    """

    def __init__(
        self, models: Models, ledger_folder: Path, on_retry_wait: Callable[[str], None]
    ) -> None:
        self.models = models
        self._ledger_folder = ledger_folder
        self._on_retry_wait = on_retry_wait
        self._scripted_model = ScriptedModel(models.script) if models.script else None
        self._secrets = KnownSecrets(models.api_keys())
        self._usage = ModelUsage()

    def take_usage(self) -> ModelUsage:
        """Return what has been used since this was last called."""
        usage, self._usage = self._usage, ModelUsage()
        return usage

    @contextmanager
    def chat(
        self,
        instructions: str,
        tools: list[Tool],
        rounds: int,
        max_output_tokens: int = 0,
        reasoning_effort: str = "",
        on_text: Callable[[str], None] | None = None,
    ) -> Iterator[Send]:
        """Yield a function that sends the sub-agent a message and runs one turn.

        `on_text` is given all of the latest reply so far, as it streams in.
        """
        if not self.models.label:
            raise FieldtermError(NO_MODEL)
        models = replace(self.models, max_output_tokens=max_output_tokens)
        permissions = Permissions(
            allow_remote=True, mode="default", rounds=rounds, reasoning_effort=reasoning_effort
        )
        approver = Approver(Approvals(), permissions, load_settings())

        async def build_context(warn: Warn) -> list[ContextPart]:
            return [ContextPart("role", instructions, stable=True)]

        def on_change() -> None:
            line = chat_log.lines[-1]
            if on_text and isinstance(line, r.Words) and not line.thinking:
                blocks = chat_log.tree.entries[line.node].node.blocks
                on_text("".join(block.body for block in blocks if block.kind == "reply"))

        with tempfile.TemporaryDirectory(prefix="fieldterm-") as scratch:
            folder = Path(scratch)
            chat_log = ChatLog(folder, "subagent", on_change)
            states = BranchStates(folder, chat_log.tree, no_hooks, self._secrets)
            history = History(folder)

            async def send(text: str) -> TurnResult:
                log = TurnLog(chat_log, states, self._secrets)
                model = ModelClient(
                    models,
                    log=log,
                    history=history,
                    approver=approver,
                    ledger_folder=self._ledger_folder,
                    scripted_model=self._scripted_model,
                    emit=self._on_event,
                )
                setup = TurnSetup(
                    log=log,
                    model=model,
                    tools=ToolSet(lambda: tools),
                    build_context=build_context,
                    hooks=no_hooks,
                    approver=approver,
                    emit=self._on_event,
                )
                message = r.Request(*chat_log.next_node(), self._secrets.hide(text.strip()))
                result = await run_turn(message, setup)
                self._usage += model.usage
                if result.ending == "stopped":  # Our task was cancelled, and the job must end too.
                    raise asyncio.CancelledError
                return result

            yield send

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Activity) and event.wait_seconds:
            self._on_retry_wait(event.text)
