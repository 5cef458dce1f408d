"""Has a model write a lens, one stretch of the chat at a time.

A stretch is as much of the chat as fits in one request. A model that can call tools writes the
lens's markup itself. Any other writes only prose, and we add the citation.
"""

import asyncio
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from fieldterm.agent.archive.claims import ClaimChecker
from fieldterm.agent.archive.tools import ArchiveTools, describe_check
from fieldterm.agent.archive.view import PAGE_CHARS, ArchiveView, Section
from fieldterm.agent.providers import provider
from fieldterm.agent.providers.thinking import lowest_effort
from fieldterm.agent.subagent import SubagentRunner
from fieldterm.agent.templates import prompt, prompt_file
from fieldterm.agent.tools.definition import Tool, ToolContext, ToolResult, tool
from fieldterm.agent.types import TurnResult
from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.views import address_range
from fieldterm.errors import FieldtermError
from fieldterm.files import write_atomically
from fieldterm.lenses.checks import CheckReport, check_lens
from fieldterm.lenses.citations import resolve_sources
from fieldterm.lenses.evidence import Evidence
from fieldterm.lenses.markup import LensBlock, parse_lens, write_lens
from fieldterm.lenses.record import ModelUsage

CHARS_PER_TOKEN = 3
"""This is on the low side, since addresses and code take more tokens than prose."""
_MAX_STRETCH_CHARS = 120_000
_MIN_CONTEXT_TOKENS = 400
_MIN_CONTEXT_TOKENS_FOR_TOOLS = 8000
_MAX_ROUNDS = 12
_MAX_REFUSED_DRAFTS = 3
"""Each draft costs the whole stretch again. After this many, the model writes only prose."""
_PROSE_BLOCKS_PER_LENS = 30
_MIN_PROSE_STRETCH_CHARS = 2500
# Limits on the tokens of one summary. Thinking counts too, and some models cannot turn it off.
_MIN_PROSE_TOKENS = 160
_MAX_PROSE_TOKENS = 1000
_MAX_PROSE_TOKENS_WITH_THINKING = 12_000
_CONTEXT_SIZE_IN_ERROR = re.compile(r"context (?:size|length|window)\D{1,12}(\d{3,})|> (\d{3,})")


class _Checkpoint(Struct):
    """The finished stretches, stored beside the lens so that an interrupted job can resume."""

    version: int = 1
    context_tokens: int = 0
    uses_tools: bool = True
    stretches: dict[str, str] = {}
    """The markup of each stretch, by a digest of all that it was made from."""
    usage: ModelUsage = msgspec.field(default=ModelUsage(), name="spend")


class _ContextOverflowError(Exception):
    """A stretch was too long for the model. The message is the server's."""


class ModelAuthor:
    """The `Author` of a lens job that has a model."""

    def __init__(
        self, view: ArchiveView, runner: SubagentRunner, on_progress: Callable[[str], None]
    ) -> None:
        self.name = runner.models.label
        self._view = view
        self._runner = runner
        self._on_progress = on_progress
        self._claims = ClaimChecker()
        self._context_tokens = 0
        self._uses_tools = runner.models.calls_tools
        self._needs_room_to_think = False
        self._stretch_count = 0
        """How many stretches the latest `write_blocks` has needed."""
        self._unreported_usage = ModelUsage()
        self._checkpoint_paths: set[Path] = set()

    def fits_one_request(self, blocks: Sequence[Block]) -> bool:
        size = sum(block.size for block in blocks)
        return self._stretch_count <= 1 or size <= self._max_stretch_chars

    def take_usage(self) -> ModelUsage:
        usage = self._unreported_usage + self._runner.take_usage()
        self._unreported_usage = ModelUsage()
        return usage

    def finish(self) -> None:
        for path in self._checkpoint_paths:
            path.unlink(missing_ok=True)

    async def write_blocks(
        self, chat: Chat, name: str, blocks: list[Block], brief: str, earlier: list[LensBlock]
    ) -> list[LensBlock]:
        path = self._view.library.checkpoint_path(chat, name)
        checkpoint = await self._load_checkpoint(path)
        sections = await asyncio.to_thread(lambda: list(self._view.sections(blocks)))
        total_chars = _total_chars(sections)
        written: list[LensBlock] = []
        done = 0
        self._stretch_count = 0
        while done < len(sections):
            stretch = self._next_stretch(sections[done:], total_chars)
            covered = [block for section in stretch for block in section.blocks]
            replaced = _blocks_citing(chat, earlier, covered)
            text = "\n\n".join(_shorten(s.text, self._max_stretch_chars) for s in stretch)
            key = short_id(f"{self.name}\n{brief}\n{text}\n{write_lens(replaced)}")
            if key not in checkpoint.stretches:
                self._on_progress(f"{100 * _total_chars(sections[:done]) // total_chars}% written")
                request = await asyncio.to_thread(self._request, brief, replaced, text)
                lens_blocks = await self._write_stretch(chat, name, covered, request)
                if lens_blocks is None:
                    continue
                checkpoint.stretches[key] = write_lens(lens_blocks)
                await self._save_checkpoint(path, checkpoint)
            written += parse_lens(checkpoint.stretches[key])
            done += len(stretch)
            self._stretch_count += 1
        return written

    @property
    def _max_stretch_chars(self) -> int:
        """A stretch gets 45% of the window. The rest is for tools, more reading and the lens."""
        return min(_MAX_STRETCH_CHARS, CHARS_PER_TOKEN * self._context_tokens * 45 // 100)

    async def _load_checkpoint(self, path: Path) -> _Checkpoint:
        """Take up what an interrupted job had finished, and what it had learned of the model."""
        checkpoint = _Checkpoint()
        with suppress(OSError, ValueError, msgspec.DecodeError):
            checkpoint = msgspec.json.decode(path.read_bytes(), type=_Checkpoint)
        is_new_path = path not in self._checkpoint_paths
        self._checkpoint_paths.add(path)

        models = self._runner.models
        if not self._context_tokens:
            self._context_tokens = await provider.load_context_tokens(models)
        if checkpoint.context_tokens:
            self._context_tokens = min(self._context_tokens, checkpoint.context_tokens)
        lacks_tools = models.main and provider.is_known_to_lack(
            models.main, "supports_function_calling"
        )
        is_too_small = self._context_tokens < _MIN_CONTEXT_TOKENS_FOR_TOOLS
        if lacks_tools or is_too_small or not checkpoint.uses_tools:
            self._uses_tools = False
        if is_new_path:
            self._unreported_usage += checkpoint.usage
        return checkpoint

    async def _save_checkpoint(self, path: Path, checkpoint: _Checkpoint) -> None:
        self._unreported_usage += self._runner.take_usage()
        checkpoint.usage = self._unreported_usage
        checkpoint.context_tokens = self._context_tokens
        checkpoint.uses_tools = self._uses_tools
        await asyncio.to_thread(write_atomically, path, msgspec.json.encode(checkpoint))

    def _next_stretch(self, sections: list[Section], total_chars: int) -> list[Section]:
        """Take the sections that fit. End before a user message, if the last third has one."""
        limit = self._max_stretch_chars
        if not self._uses_tools:  # Each stretch becomes one block of the lens.
            share = max(_MIN_PROSE_STRETCH_CHARS, total_chars // _PROSE_BLOCKS_PER_LENS)
            limit = min(limit, share)
        size = 0
        preferred_end = 0
        for index, section in enumerate(sections):
            if section.blocks[0].kind == "user" and 3 * size > 2 * limit:
                preferred_end = index
            size += min(len(section.text), self._max_stretch_chars)
            if size > limit and index > 0:
                return sections[: preferred_end or index]
        return sections

    def _request(self, brief: str, replaced: list[LensBlock], text: str) -> str:
        redact = self._view.redactor.text
        earlier = ""
        if replaced:
            if self._uses_tools:
                old_text = write_lens(replaced)
            else:
                old_text = " ".join(block.text for block in replaced)
            earlier = prompt("lens_earlier", text=redact(old_text)[: self._max_stretch_chars // 3])
        return prompt("lens_stretch", brief=redact(brief), earlier=earlier, text=text)

    async def _write_stretch(
        self, chat: Chat, name: str, covered: list[Block], request: str
    ) -> list[LensBlock] | None:
        """Return None if it must be tried again, now as a shorter stretch or as prose."""
        self._view.mark_shown(chat, covered)
        try:
            if not self._uses_tools:
                return await self._write_as_prose(chat, covered, request)
            lens_blocks = await self._write_with_tools(chat, name, request)
        except _ContextOverflowError as error:
            self._shrink_context(str(error))
            return None
        if lens_blocks is None:
            self._uses_tools = False
        return lens_blocks

    def _shrink_context(self, error_text: str) -> None:
        """Use the window that the server's error states, or else half of the present one."""
        match = _CONTEXT_SIZE_IN_ERROR.search(error_text)
        stated = int(match[1] or match[2]) if match else 0
        if 0 < stated < self._context_tokens:
            self._context_tokens = stated
        else:
            self._context_tokens //= 2
        if self._context_tokens < _MIN_CONTEXT_TOKENS_FOR_TOOLS:
            self._uses_tools = False
        if self._context_tokens < _MIN_CONTEXT_TOKENS:
            raise FieldtermError(error_text)

    async def _write_with_tools(
        self, chat: Chat, name: str, request: str
    ) -> list[LensBlock] | None:
        """Return None if the model wrote no lens that passed its check."""
        view = self._view
        view.page_chars = min(PAGE_CHARS, self._max_stretch_chars // 3)
        drafts = _DraftCollector(view, chat, name, self._claims)
        tools = [*ArchiveTools(lambda context: view).read_only_tools(), drafts.tool()]
        target = prompt("lens_target", chat=chat.info.id, name=name)
        with self._runner.chat(prompt_file("lens_writer.md"), tools, _MAX_ROUNDS) as send:
            result = await send(f"{request}\n\n{target}")
        if drafts.accepted is not None:
            return parse_lens(drafts.accepted)
        if result.error_kind != "refused":  # A server may refuse tools, and still write prose.
            _raise_if_failed(result)
        if self._runner.models.script:
            raise FieldtermError("The script wrote no lens that passed its check.")
        return None

    async def _write_as_prose(
        self, chat: Chat, covered: list[Block], request: str
    ) -> list[LensBlock]:
        """Write one block. Doubtful sentences, and then ungrounded details, are sent back once."""
        sources = (address_range(covered),)
        text = await self._ask_for_prose(f"{request}\n\n{prompt('lens_prose')}")
        draft = [LensBlock("summary", text, sources)]
        if unsupported := await asyncio.to_thread(self._claims.unsupported, chat, draft):
            sentences = " ".join(str(item["text"]) for item in unsupported)
            correction = prompt("lens_prose_unsupported", text=text, sentences=sentences)
            text = await self._ask_for_prose(f"{request}\n\n{correction}")
        ungrounded = await asyncio.to_thread(Evidence(covered, {}).ungrounded, text)
        if ungrounded:
            correction = prompt("lens_prose_again", text=text, details=", ".join(ungrounded))
            text = await self._ask_for_prose(correction)
        return [LensBlock("summary", text, sources)]

    async def _ask_for_prose(self, request: str) -> str:
        """An answer that is empty or cut short is asked for again, with room for more tokens."""
        usual_limit = max(_MIN_PROSE_TOKENS, min(_MAX_PROSE_TOKENS, self._context_tokens // 8))
        thinking_limit = min(_MAX_PROSE_TOKENS_WITH_THINKING, self._context_tokens * 2 // 5)
        thinking_limit = max(2 * usual_limit, thinking_limit)
        first_limit = thinking_limit if self._needs_room_to_think else usual_limit
        for limit in (first_limit, thinking_limit):
            with self._runner.chat(
                prompt("lens_prose_role"),
                tools=[],
                rounds=1,
                max_output_tokens=limit,
                reasoning_effort=lowest_effort(self._runner.models),
            ) as send:
                result = await send(request)
            _raise_if_failed(result)
            text = result.reply.rpartition("</think>")[2].strip()
            if text and not result.cut_short and not text.startswith("<think>"):
                return text
            self._needs_room_to_think = True
        raise FieldtermError(
            f"{self.name} gave no whole summary in two tries, with room for {thinking_limit:,}"
            " tokens, so the lens was not saved. Try a model that thinks less, or a larger"
            " --context."
        )


class _DraftCollector:
    """The `lens.write` tool for one stretch. It checks each draft, and saves nothing."""

    def __init__(self, view: ArchiveView, chat: Chat, name: str, claims: ClaimChecker) -> None:
        self.accepted: str | None = None
        """The markup of the latest draft that passed its check."""
        self._view = view
        self._chat = chat
        self._name = name
        self._claims = claims
        self._refused_drafts = 0

    def tool(self) -> Tool:
        return tool(self.lens_write, "lens", "AGENT_STATE", name="lens.write")

    async def lens_write(
        self, context: ToolContext, chat: str, name: str, markdown: str, brief: str = ""
    ) -> ToolResult:
        """Check and save the lens. A refusal lists every problem."""
        chat_id = self._chat.info.id
        if self._view.identify(chat).id != chat_id or name != self._name:
            raise FieldtermError(f"You may write only '{self._name}' over {chat_id}.")
        report = await asyncio.to_thread(self._check, markdown)
        data = describe_check(report)
        if not report.ok:
            self._refused_drafts += 1
            return ToolResult(data, ends_turn=self._refused_drafts == _MAX_REFUSED_DRAFTS)
        is_first = self.accepted is None
        self.accepted = markdown
        if not is_first:  # The model gets one chance to act on warnings.
            return ToolResult(data, ends_turn=True)
        messages = [prompt("lens_ungrounded")] if report.ungrounded else []
        blocks = parse_lens(markdown)
        if unsupported := await asyncio.to_thread(self._claims.unsupported, self._chat, blocks):
            data["unsupported"] = unsupported
            messages.append(prompt("lens_unsupported"))
        if messages:
            return ToolResult(data | {"success": False, "message": "\n".join(messages)})
        return ToolResult(data, ends_turn=True)

    def _check(self, markdown: str) -> CheckReport:
        """Besides the usual checks, a draft may cite only what the model has been shown."""
        report = check_lens(self._chat, markdown)
        problems = list(report.problems)
        for index, block in enumerate(parse_lens(markdown)):
            cited = resolve_sources(self._chat, block.sources).blocks
            if unseen := self._view.addresses_not_shown(self._chat, cited):
                problems.append(f"block {index} cites {unseen[0]}, which you have not been shown")
        return CheckReport(not problems, problems, report.ungrounded, report.stats)


def _raise_if_failed(result: TurnResult) -> None:
    if result.error_kind == "overflow":
        raise _ContextOverflowError(result.problem)
    if result.ending == "failed":
        raise FieldtermError(result.problem)


def _total_chars(sections: list[Section]) -> int:
    return sum(len(section.text) for section in sections)


def _shorten(text: str, max_chars: int) -> str:
    """Cut the middle out of a text that is too long."""
    if len(text) <= max_chars:
        return text
    return f"{text[: max_chars * 2 // 3]}\n…\n{text[-max_chars // 4 :]}"


def _blocks_citing(chat: Chat, lens: list[LensBlock], blocks: list[Block]) -> list[LensBlock]:
    """Return the blocks of a lens that cite any of these blocks of the chat."""
    addresses = {block.address for block in blocks}
    citing = []
    for lens_block in lens:
        cited = resolve_sources(chat, lens_block.sources).blocks
        if any(block.address in addresses for block in cited):
            citing.append(lens_block)
    return citing
