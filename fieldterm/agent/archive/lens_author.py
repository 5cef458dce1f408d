"""A model as the author of a lens: one stretch at a time, with tools or with prose alone."""

import asyncio
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec
from msgspec import Struct

from fieldterm.agent.archive.tools import ArchiveTools, checked, verdict
from fieldterm.agent.archive.view import PAGE_CHARS, ArchiveReading
from fieldterm.agent.providers import provider
from fieldterm.agent.providers.models import Models
from fieldterm.agent.subagent import Errands
from fieldterm.agent.templates import instructions, prompt
from fieldterm.agent.tools.definition import JsonObject, ToolContext, tool
from fieldterm.agent.types import TurnResult
from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.views import address_range
from fieldterm.errors import FieldtermError
from fieldterm.files import write_atomically
from fieldterm.lenses.citations import resolve_sources
from fieldterm.lenses.evidence import Evidence
from fieldterm.lenses.markup import LensBlock, parse_lens, write_lens
from fieldterm.lenses.record import ModelUsage

Section = tuple[list[Block], str]
CHARS_A_TOKEN = 3
"""On the low side, since addresses and code take more tokens than prose."""
_LONGEST_STRETCH = 120_000
_FEWEST_TOKENS_FOR_TOOLS = 8000
_FEWEST_TOKENS = 400
_MOST_REFUSALS = 3
"""Each costs the stretch again. After these, the model writes only prose."""
_PROSE_BLOCKS, _SHORTEST_PROSE_STRETCH = 30, 2500
_FEWEST_PROSE_TOKENS, _PROSE_TOKENS, _THINKING_TOKENS = 160, 1000, 12_000
"""Limits on a summary. Thinking counts against them, and not every model can do without it."""
_CONTEXT_IN_AN_ERROR = re.compile(r"context (?:size|length|window)\D{1,12}(\d{3,})|> (\d{3,})")


class _Unfinished(Struct):
    """Kept beside the lens until the work is saved."""

    version: int = 1
    context_tokens: int = 0
    uses_tools: bool = True
    stretches: dict[str, str] = {}
    """The markup for each, by a digest of all that it was made from."""
    spend: ModelUsage = ModelUsage()


class _OverflowError(Exception):
    pass


class ModelAuthor:
    def __init__(
        self, reading: ArchiveReading, errands: Errands, on_progress: Callable[[str], None]
    ) -> None:
        self._reading, self._errands, self._on_progress = reading, errands, on_progress
        self.name = errands.models.label
        self._context, self._uses_tools = 0, errands.models.calls_tools
        self._stretches = 0
        self._needs_room_to_think = False
        self._carried = ModelUsage()
        self._kept_files: set[Path] = set()

    def fits_one_request(self, blocks: Sequence[Block]) -> bool:
        return self._stretches <= 1 or sum(block.size for block in blocks) <= self._room

    def take_usage(self) -> ModelUsage:
        spend, self._carried = self._carried + self._errands.take_usage(), ModelUsage()
        return spend

    def finish(self) -> None:
        for path in self._kept_files:
            path.unlink(missing_ok=True)

    @property
    def _room(self) -> int:
        """In characters. The rest of the window is for the tools, more reading and the lens."""
        return min(_LONGEST_STRETCH, CHARS_A_TOKEN * self._context * 9 // 20)

    async def write_blocks(
        self, chat: Chat, name: str, blocks: list[Block], brief: str, earlier: list[LensBlock]
    ) -> list[LensBlock]:
        path = self._reading.library.checkpoint_path(chat, name)
        kept = await self._take_up(path)
        sections = await asyncio.to_thread(lambda: list(self._reading.sections(blocks)))
        total, written, done = sum(len(text) for _, text in sections), list[LensBlock](), 0
        self._stretches = 0
        while done < len(sections):
            stretch = self._next_stretch(sections[done:], total)
            cited = [block for group, _ in stretch for block in group]
            before = _citing(chat, earlier, cited)
            given = "\n\n".join(_shortened(text, self._room) for _, text in stretch)
            key = short_id(f"{self.name}\n{brief}\n{given}\n{write_lens(before)}")
            if key not in kept.stretches:
                self._on_progress(
                    f"{100 * sum(len(t) for _, t in sections[:done]) // total}% written"
                )
                self._reading.note_shown(chat, cited)
                write = self._with_tools if self._uses_tools else self._in_prose
                try:
                    made = await write(chat, name, cited, self._request(brief, before, given))
                except _OverflowError as error:
                    self._shrink(str(error))
                    continue
                if made is None:
                    self._uses_tools = False
                    continue
                self._carried = kept.spend = self.take_usage()
                kept.context_tokens, kept.uses_tools = self._context, self._uses_tools
                kept.stretches[key] = write_lens(made)
                await asyncio.to_thread(write_atomically, path, msgspec.json.encode(kept))
            written += parse_lens(kept.stretches[key])
            done, self._stretches = done + len(stretch), self._stretches + 1
        return written

    async def _take_up(self, path: Path) -> _Unfinished:
        """What an interrupted run had finished, and had learned of the model."""
        kept, is_first_look = _Unfinished(), path not in self._kept_files
        self._kept_files.add(path)
        with suppress(OSError, ValueError, msgspec.DecodeError):
            kept = msgspec.json.decode(path.read_bytes(), type=_Unfinished)
        self._context = self._context or await self._errands.context_tokens()
        self._context = min(self._context, kept.context_tokens or self._context)
        main = self._errands.models.main
        cannot = bool(main and provider.is_known_to_lack(main, "supports_function_calling"))
        is_small = self._context < _FEWEST_TOKENS_FOR_TOOLS
        self._uses_tools &= kept.uses_tools and not (cannot or is_small)
        self._carried += kept.spend if is_first_look else ModelUsage()
        return kept

    def _next_stretch(self, sections: list[Section], total: int) -> list[Section]:
        """It ends before a request, if there is one in its last third."""
        room = self._room
        if not self._uses_tools:  # Each becomes one block.
            room = min(room, max(_SHORTEST_PROSE_STRETCH, total // _PROSE_BLOCKS))
        size = at_request = 0
        for count, (group, text) in enumerate(sections):
            at_request = count if group[0].kind == "user" and 3 * size > 2 * room else at_request
            if (size := size + min(len(text), self._room)) > room and count:
                return sections[: at_request or count]
        return sections

    def _request(self, brief: str, before: list[LensBlock], given: str) -> str:
        redact = self._reading.redactor.text
        shown = write_lens(before) if self._uses_tools else " ".join(block.text for block in before)
        earlier = prompt("lens_earlier", text=redact(shown)[: self._room // 3]) * bool(before)
        return prompt("lens_stretch", brief=redact(brief), earlier=earlier, text=given)

    def _shrink(self, error: str) -> None:
        found = _CONTEXT_IN_AN_ERROR.search(error)
        stated = int(found[1] or found[2]) if found else 0
        self._context = stated if 0 < stated < self._context else self._context // 2
        self._uses_tools &= self._context >= _FEWEST_TOKENS_FOR_TOOLS
        if self._context < _FEWEST_TOKENS:
            raise FieldtermError(error)

    async def _with_tools(
        self, chat: Chat, name: str, cited: list[Block], request: str
    ) -> list[LensBlock] | None:
        """None if the model could not do it so."""
        reading, accepted, target = self._reading, list[str](), (chat, name)
        refusals = itertools.count(1)
        reading.page_chars = min(PAGE_CHARS, self._room // 3)

        async def lens_write(
            use: ToolContext, chat: str, name: str, markdown: str, brief: str = ""
        ) -> JsonObject:
            """Check and save the lens. A refusal lists every problem."""
            if (reading.identify(chat).id, name) != (target[0].info.id, target[1]):
                raise FieldtermError(f"You may write only '{target[1]}' over {target[0].info.id}.")
            report = await asyncio.to_thread(checked, reading, target[0], markdown, True)
            is_first = not accepted
            accepted.extend([markdown] * report.ok)
            if report.ok and report.ungrounded and is_first:
                return verdict(report) | {"success": False, "message": prompt("lens_ungrounded")}
            use.ends_turn = report.ok or next(refusals) == _MOST_REFUSALS
            return verdict(report)

        writing = replace(tool(lens_write, "lens", "AGENT_STATE"), name="lens.write")
        tools = [*ArchiveTools(lambda use: reading).tools(), writing]
        with self._errands.begin(instructions("lens_writer.md"), tools, rounds=12) as say:
            report = await say(
                f"{request}\n\n{prompt('lens_target', chat=chat.info.id, name=name)}"
            )
        if accepted:
            return parse_lens(accepted[-1])
        if report.error_kind != "refused":
            _raise_trouble(report)
        if self._errands.models.script:
            raise FieldtermError("The script wrote no lens that passed its check.")
        return None

    async def _in_prose(
        self, chat: Chat, name: str, cited: list[Block], request: str
    ) -> list[LensBlock]:
        """The citation is ours. Details that it does not hold go back once, without the stretch."""
        text = await self._prose(f"{request}\n\n{prompt('lens_prose')}")
        if details := await asyncio.to_thread(Evidence(cited, {}).ungrounded, text):
            mending = prompt("lens_prose_again", text=text, details=", ".join(details))
            text = await self._prose(mending)
        return [LensBlock("summary", text, (address_range(cited),))]

    async def _prose(self, request: str) -> str:
        """A whole answer. One that is empty or cut short is asked for again, with more room."""
        usual = max(_FEWEST_PROSE_TOKENS, min(_PROSE_TOKENS, self._context // 8))
        ample = max(2 * usual, min(_THINKING_TOKENS, self._context * 2 // 5))
        role, effort = prompt("lens_prose_role"), _least_effort(self._errands.models)
        for most_output in (ample if self._needs_room_to_think else usual, ample):
            with self._errands.begin(role, [], 1, most_output, effort) as say:
                _raise_trouble(report := await say(request))
            text = report.reply.rpartition("</think>")[2].strip()
            if text and not (report.cut_short or text.startswith("<think>")):
                return text
            self._needs_room_to_think = True
        raise FieldtermError(
            f"{self.name} gave no whole summary in two tries, with room for {ample:,} tokens, so"
            " the lens was not saved. Try a model that thinks less, or a larger --context."
        )


def _least_effort(models: Models) -> str:
    """Ollama can turn thinking off. Others may refuse `none`, and `low` can turn thinking on."""
    asked = [model for model in (models.main, models.fallback) if model]
    if not (asked and all(map(provider.is_ollama, asked))):
        return ""
    return "low" if any("gpt-oss" in model.name for model in asked) else "none"


def _raise_trouble(report: TurnResult) -> None:
    if report.error_kind == "overflow":
        raise _OverflowError(report.problem)
    if report.ending == "failed":
        raise FieldtermError(report.problem)


def _shortened(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[: room * 2 // 3]}\n…\n{text[-room // 4 :]}"


def _citing(chat: Chat, earlier: list[LensBlock], blocks: list[Block]) -> list[LensBlock]:
    addresses = {block.address for block in blocks}

    def cited(block: LensBlock) -> Iterator[str]:
        return (found.address for found in resolve_sources(chat, block.sources).blocks)

    return [block for block in earlier if not addresses.isdisjoint(cited(block))]
