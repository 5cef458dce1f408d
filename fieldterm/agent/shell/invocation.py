"""One command, from its environment and its sandbox to the words for how it ended."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fieldterm.agent.chat_log import ChatLog
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.shell.process_tree import Exit, Sink, new_mark, run_tree
from fieldterm.chatlog.sources.own.records import Reply
from fieldterm.errors import FieldtermError
from fieldterm.notebook.locations import IN_BOX_VARIABLE
from fieldterm.processes import describe_exit
from fieldterm.provider_keys import provider_keys
from fieldterm.sandbox.launch import Launch, prepare

_ORPHANS_NOTE = "Processes that it left running were ended. Use background=true to keep one."


@dataclass(frozen=True)
class Invocation:
    """A command that is ready to run in its sandbox."""

    launch: Launch
    root: Path
    timeout: float | None

    async def run(self, stdout: Sink, stderr: Sink | None = None) -> Exit:
        launch = self.launch
        outcome = Exit()
        try:
            outcome = await run_tree(
                launch.argv,
                self.root,
                launch.environment,
                timeout=self.timeout,
                stdout=stdout,
                stderr=stderr,
            )
        finally:
            notice = await launch.finish(None if outcome.killed else outcome.code)
            launch.notice = f"{launch.notice} {notice}".strip()
        return outcome

    def describe(self, outcome: Exit) -> str:
        """Say how the command ended, in words that follow its name."""
        if outcome.killed == "timeout":
            return f"was ended at its timeout of {self.timeout:g} s"
        if outcome.killed or outcome.code is None:
            return "was aborted"
        return describe_exit(outcome.code)

    def result_fields(self, outcome: Exit) -> dict[str, Any]:
        """Return what every command's result begins with."""
        fields: dict[str, Any] = {"success": outcome.code == 0 and not outcome.killed}
        if not fields["success"]:
            fields["message"] = f"The command {self.describe(outcome)}."
        fields |= {"exit_code": outcome.code, "seconds": outcome.seconds}
        if outcome.killed:
            fields["killed"] = outcome.killed
        if outcome.had_orphans:
            fields["note"] = _ORPHANS_NOTE
        return fields | self.sandbox_fields()

    def sandbox_fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"sandbox": self.launch.mode}
        if self.launch.notice:
            fields["sandbox_notice"] = self.launch.notice
        return fields


async def prepare_command(
    argv: list[str],
    script: str,
    scope: Scope,
    *,
    inherited: dict[str, str],
    added: dict[str, str],
    timeout: float | None,
) -> Invocation:
    """`script` is the command as a shell would read it, for the sandbox's policy to check."""
    root = Path(scope.root)
    if not root.is_dir():
        raise FieldtermError(f"The checkout {root} is gone.")
    if "\0" in script:
        raise FieldtermError("A command cannot hold a NUL character.")
    added = added | new_mark() | {IN_BOX_VARIABLE: "1"}
    launch = await prepare(argv, inherited, root, scope.sandbox, script=script, added=added)
    return Invocation(launch, root, timeout)


def shell_argv(command: str) -> list[str]:
    return [shutil.which("bash") or "/bin/sh", "-c", command]


def inherited_environment() -> dict[str, str]:
    """Return the engine's variables, without those that hold a provider's key."""
    keys = set(filter(None, provider_keys()))
    return {name: value for name, value in os.environ.items() if value not in keys}


def chat_variables(log: ChatLog) -> dict[str, str]:
    """Name the chat, and the model that made the latest call. It may be a fallback."""
    steps = (entry.step for entry in reversed(log.tree.path_to(log.tree.head)))
    reply = next((step for step in steps if isinstance(step, Reply)), None)
    return {
        "FIELDTERM_CHAT_ID": log.tree.info().id,
        "FIELDTERM_CHAT_LOG": str(log.path),
        "FIELDTERM_CHAT_PROVIDER": reply.place if reply else "",
        "FIELDTERM_CHAT_MODEL": reply.model if reply else "",
    }
