"""One chat with the agent. It runs one turn at a time, and holds what is typed meanwhile."""

import asyncio
import fnmatch
import re
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec.structs import replace

from fieldterm.agent.chat_log import ChatLog
from fieldterm.agent.commands import Commands
from fieldterm.agent.host import Host
from fieldterm.agent.loop import Turn
from fieldterm.agent.provenance import notes_are_from_archive
from fieldterm.agent.providers.history import History
from fieldterm.agent.providers.models import NO_MODEL, Models, Script
from fieldterm.agent.providers.scripted import Player
from fieldterm.agent.states import BranchStates
from fieldterm.agent.templates import Part, gather_parts
from fieldterm.agent.tools.approvals import Approvals
from fieldterm.agent.tools.chat_tools import OWN_TOOLS
from fieldterm.agent.tools.definition import Tool, wire_name
from fieldterm.agent.types import AgentStatus, Permissions, TurnResult
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.errors import FieldtermError
from fieldterm.lenses.record import ModelUsage

# Not a path, such as `/etc/hosts is empty`.
_COMMAND = re.compile(r"(/[A-Za-z][\w-]*)(?:\s+(.*))?", re.DOTALL)


def log_path(document: Path, key: str) -> Path:
    return document / r.FOLDER / f"{key}.jsonl"


class Conversation:
    def __init__(
        self,
        host: Host,
        key: str,
        on_change: Callable[[], None],
        every_tree: Callable[[], Iterable[LogTree]],
        role: str = "",
        player: Player | None = None,
    ) -> None:
        """`every_tree` gives all of the document's chats, which share their stored states.

        A `role` replaces the usual instructions, and leaves only the host's tools.
        """
        self._role, self.spend = role, ModelUsage()
        self.host, self.key, self._on_change = host, key, on_change
        self.log = ChatLog(log_path(host.folder, key), on_change)
        self.states = BranchStates(host, self.log.tree)
        self.approvals = Approvals(on_change)
        self.history = History(host.folder)
        self.commands = Commands(self, every_tree)
        self.stopping: r.Ending = "stopped"
        self.is_ending = False
        """The turn is writing its end, and must not be cancelled again."""
        self.is_calling = False
        self._standing = AgentStatus()
        self._player = player
        self._work: asyncio.Task[None] | None = None
        self._one_at_a_time = asyncio.Lock()
        self._answered: list[asyncio.Future[TurnResult]] = []
        """For the messages that the running turn has been given."""
        self._waiting: list[asyncio.Future[TurnResult]] = []
        self.terms: tuple[Models, Permissions] = Models(), Permissions()
        """Those of the latest message."""

    @property
    def is_busy(self) -> bool:
        return self._work is not None

    @property
    def status(self) -> AgentStatus:
        activity = self._standing.activity or "starting" * self.is_busy
        more = {"approval": self.approvals.pending, "awaiting": bool(self.log.tree.awaited)}
        return replace(self._standing, activity=activity, **more)

    def show(self, activity: str, seconds: float = 0) -> None:
        self._standing = AgentStatus(activity, seconds and time.time() + seconds)
        self._on_change()

    def tools(self) -> dict[str, Tool]:
        """All that can be called, by their names on the wire."""
        every = (*self.host.tools(), *(() if self._role else OWN_TOOLS))
        tools = {tool.wire_name: tool for tool in every if tool.exposure != "hidden"}
        for pattern in self.terms[1].withheld if self._work else ():
            for name in fnmatch.filter(tools, wire_name(pattern)):
                del tools[name]
        return tools

    async def parts(self, report: Callable[[str], None]) -> list[Part]:
        if self._role:
            return [Part("role", self._role, True)]
        from_archive = notes_are_from_archive(self.log.tree)
        parts = await gather_parts(self.host, self.key, self.states.notes, from_archive, report)
        has_programs = "run_program" in self.tools()
        return [part for part in parts if has_programs or part.name != "programs.md"]

    def offered_tools(self) -> list[Tool]:
        """Those that the model is sent."""
        described = self.states.notes.described
        return [
            tool
            for name, tool in self.tools().items()
            if tool.exposure == "direct" or (tool.exposure == "on_demand" and name in described)
        ]

    def player_for(self, script: Script | None) -> Player | None:
        if script and not (self._player and self._player.id == script.id):
            self._player = Player(script)
        return self._player if script else None

    async def say(self, text: str, models: Models, permissions: Permissions) -> TurnResult:
        """A command or a message. Returns when the turn that was given the message has ended."""
        self.host.secrets.add(*(model.key for model in models.all_models()))
        if not (text := self.host.secrets.hide(text.strip())):
            raise FieldtermError("The message is empty.")
        async with self._one_at_a_time:
            if command := _COMMAND.fullmatch(text):
                done = await self.commands.run(command[1], command[2] or "", models)
                if isinstance(done, TurnResult):
                    return done
                text, models = done
            if not models.label:
                raise FieldtermError(NO_MODEL)
            answer = self._send(text, models, permissions)
        return await asyncio.shield(answer)

    async def wake(
        self, awaited: r.Await, text: Callable[[], str], models: Models, permissions: Permissions
    ) -> None:
        """After any turn that is running. With no model, the text is left for the next turn."""
        while self.log.tree.awaited is awaited:
            async with self._one_at_a_time:
                if not (work := self._work) and self.log.tree.awaited is awaited:
                    self.host.secrets.add(*(model.key for model in models.all_models()))
                    wake = r.Wake(*self.log.destination(), self.host.secrets.hide(text()))
                    if models.label:
                        self.terms = models, permissions
                        self._work = asyncio.create_task(self._turns([], wake))
                    else:
                        self.log.append(wake, r.End(wake.id, "done"), sync=True)
                    return
            if work:
                await asyncio.wait([work])

    async def stop(self, ending: r.Ending = "stopped") -> None:
        work = self._work
        await asyncio.sleep(0)  # A task that is cancelled before it begins cleans up nothing.
        while work and not work.done():  # A turn that is ending may be followed by another.
            if not self.is_ending:
                self.stopping, self.is_ending = ending, True
                work.cancel()
            await asyncio.wait([work], timeout=0.1)

    def delivered(self) -> None:
        self._answered, self._waiting = self._answered + self._waiting, []

    def _send(
        self, text: str, models: Models, permissions: Permissions
    ) -> asyncio.Future[TurnResult]:
        tree, answer = self.log.tree, asyncio.get_running_loop().create_future()
        self.terms = models, permissions
        if self._work:
            self.log.append(r.Waiting(text))
            self._waiting.append(answer)
            return answer
        numbered = {str(number): choice for number, choice in enumerate(tree.choices, 1)}
        self._answered = [answer]
        self._work = asyncio.create_task(self._turns([*tree.waiting, numbered.get(text, text)]))
        return answer

    async def _turns(self, texts: list[str], wake: r.Wake | None = None) -> None:
        """What arrives too late for one turn's last round begins the next."""
        tree = self.log.tree
        try:
            while texts or wake:
                self.is_ending = False
                asked = r.Request(*self.log.destination(), "\n\n".join(texts), bool(tree.waiting))
                report, wake = await Turn(self, *self.terms).run(wake or asked), None
                if not (texts := list(tree.waiting)):
                    self.delivered()
                for answer in self._answered:
                    answer.set_result(report)
                self._answered, self._waiting = self._waiting, []
        except Exception as error:  # The log cannot be written. Those who wait are told why.
            for answer in self._answered + self._waiting:
                answer.set_exception(error)
        finally:
            self._work, self._answered, self._waiting = None, [], []
            self.show("")
