"""`/memory`: lists and changes the facts, and offers a project's corrections as new ones."""

import asyncio
import textwrap
from typing import NamedTuple

from fieldterm.agent.compaction.commands import SummaryJob
from fieldterm.agent.compaction.compactor import Compactor
from fieldterm.agent.context import ContextPart
from fieldterm.agent.memory.chat_memory import ChatMemory
from fieldterm.agent.memory.fact import Fact, checked_text
from fieldterm.agent.memory.search import search_facts
from fieldterm.agent.memory.sources import cited_blocks
from fieldterm.agent.memory.store import Memory
from fieldterm.agent.memory.suggestions import Suggestion, find_suggestions
from fieldterm.agent.memory.upkeep import consolidate
from fieldterm.agent.types import TurnResult
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.errors import FieldtermError, describe

_USAGE = (
    "Write /memory, alone or with one of: add TEXT, search WORDS, show ID, delete ID, share ID,"
    " suggest [PROJECT], accept N…, dismiss N…, maintain."
)
_SUGGEST = "/memory suggest looks for what you keep having to tell agents."
_MAX_SHOWN_SOURCES = 5
_EXCERPT_CHARS = 300
_WIDTH = 76


class _Offer(NamedTuple):
    """Only text that the person was shown can be accepted, and only where it was shown."""

    place: str
    suggestions: dict[int, Suggestion]


class MemoryCommand:
    def __init__(self, chat: ChatMemory) -> None:
        self._chat = chat
        self._offer = _Offer("", {})

    async def run(self, argument: str, is_turn_running: bool) -> TurnResult | SummaryJob:
        verb, *rest = argument.split(maxsplit=1) or ["list"]
        text = "".join(rest).strip()
        if is_turn_running and verb in ("add", "maintain"):
            raise FieldtermError(f"A turn is running. Wait, or stop it, before /memory {verb}.")
        memory = self._chat.open()
        tree = self._chat.log.tree
        choices = []
        match verb, bool(text):
            case "list", False:
                reply = await asyncio.to_thread(_listing, memory)
            case "add", True:
                reply = await self._add(memory, text)
            case "search", True:
                facts = await asyncio.to_thread(lambda: search_facts(memory.facts(), text))
                reply = "\n".join(map(_line, facts)) or "No fact matches."
            case "show", True:
                own = Chat(tree.info(), tree.nodes())
                reply = await asyncio.to_thread(self._show, memory, text, own)
            case "delete", True:
                reply = await asyncio.to_thread(_delete, memory, text)
            case "share", True:
                fact = await asyncio.to_thread(lambda: memory.share(memory.find(text)))
                reply = f"It is now the project's fact {fact.id}. Commit .fieldterm/memory."
            case "suggest", _:
                reply = await asyncio.to_thread(self._suggest, memory, text)
                choices = ["/memory accept all"] if self._offer.suggestions else []
            case "accept" | "dismiss", True:
                reply = await asyncio.to_thread(self._decide, memory, verb == "accept", text)
            case "maintain", False:
                return SummaryJob(self._maintain, when_stopped="Stopped.")
            case _:
                raise FieldtermError(_USAGE)
        return TurnResult(tree.info().id, reply, choices=choices)

    async def _add(self, memory: Memory, text: str) -> str:
        """A command is not logged, so a note is written for the fact to cite."""
        log = self._chat.log
        text = checked_text(text)
        await asyncio.to_thread(memory.check_suits, text, "user")
        note = r.Note(*log.next_node(), "status", f"You asked to remember: {text}")
        log.append(note, sync=True)
        source = f"{log.tree.info().id} {note.id}.b0"
        only_in = memory.here if memory.project else ""
        fact = Fact(text=text, sources=(source,), only_in=only_in)
        fact = await asyncio.to_thread(memory.add, fact)
        where = "for this checkout" if fact.only_in else "for every chat"
        return f"Remembered as {fact.id}, {where}, on this machine."

    def _show(self, memory: Memory, fact_id: str, own: Chat) -> str:
        fact = memory.find(fact_id)
        lines = [fact.text, str(memory.folder(fact.set).path / f"{fact.id}.md")]
        lines += [f"It replaced: {text}" for text in fact.replaces]
        view = self._chat.open_archive()
        for source in fact.sources[:_MAX_SHOWN_SOURCES]:
            try:
                _chat, blocks = cited_blocks(source, own, lambda: view)
                excerpt = view.redactor.block(blocks[0]).text
            except FieldtermError as error:
                excerpt = f"It cannot be read on this machine: {describe(error)}"
            lines += ["", source, f"  {one_line(excerpt, _EXCERPT_CHARS)}"]
        if others := fact.sources[_MAX_SHOWN_SOURCES:]:
            lines += ["", f"Its file cites {format_count(len(others), 'more block')}."]
        return "\n".join(lines if fact.sources else [*lines, "It cites nothing."])

    def _suggest(self, memory: Memory, project: str) -> str:
        found = find_suggestions(self._chat.open_archive(), memory, project)
        self._offer = _Offer(memory.here, dict(enumerate(found, 1)))
        if not found:
            return "The project's chats hold no new instruction that you repeated or gave for good."
        lines = ["/memory accept N… remembers some, and /memory dismiss N… drops them."]
        for number, (fact, evidence) in self._offer.suggestions.items():
            lines += textwrap.wrap(f"{number:>2}  {fact.text}", _WIDTH, subsequent_indent="    ")
            lines.append(f"    {one_line(evidence, _WIDTH - 4)}")
        return "\n".join(lines)

    def _decide(self, memory: Memory, accepts: bool, numbers: str) -> str:
        offered = self._offer.suggestions
        if not offered or self._offer.place != memory.here:
            raise FieldtermError("Write /memory suggest first, to see what is on offer.")
        known = {str(number): number for number in offered}
        words = list(known) if numbers == "all" else numbers.replace(",", " ").split()
        if not words or not known.keys() >= set(words):
            raise FieldtermError(f"Give `all`, or some of these numbers: {', '.join(known)}.")
        lines = []
        for word in dict.fromkeys(words):
            fact = offered.pop(known[word]).fact
            if not accepts:
                memory.user.delete([fact])
                lines.append(f"Dismissed: {fact.text}")
                continue
            try:
                lines.append(f"Remembered {_line(memory.add(fact))}")
            except FieldtermError as error:
                lines.append(f"{word}: {error}")
        if accepts and memory.project:
            lines.append("They stay on this machine. /memory share ID moves one to the project.")
        return "\n".join(lines)

    async def _maintain(self, compactor: Compactor, context: list[ContextPart]) -> str:
        client = self._chat.client
        assert client
        model = self._chat.fast_model()
        if model is None and not client.models.script:
            model = client.models.main
        try:
            changes = await consolidate(self._chat.open(), client, model, is_asked=True)
        except (FieldtermError, OSError) as error:
            return f"Memory was not consolidated: {describe(error)}"
        if changes is None:
            return "Memory is being consolidated already."
        return "\n".join(changes) or "There was nothing to merge."


def _listing(memory: Memory) -> str:
    problems: list[str] = []
    groups: dict[str, list[str]] = {}
    for fact in memory.facts(problems.append):
        if fact.set == "project":
            heading = "The project's, in .fieldterm/memory"
        else:
            heading = "Yours, for here only" if fact.only_in else "Yours, for every chat"
        groups.setdefault(heading, []).append(f"  {_line(fact)}")
    lines = [line for heading, facts in groups.items() for line in (heading, *facts)]
    lines = lines or ["Nothing is remembered yet. /memory add TEXT keeps a fact."]
    return "\n".join([*lines, *problems, _SUGGEST])


def _delete(memory: Memory, fact_id: str) -> str:
    fact = memory.find(fact_id)
    memory.delete(memory.copies_of(fact))
    return f"Deleted {_line(fact)}"


def _line(fact: Fact) -> str:
    return f"{fact.id}  {fact.text}"
