"""Summarises a stretch of a chat: with each model in turn, then by quoting, and last not at all."""

import asyncio
from collections import deque
from dataclasses import dataclass, field

from fieldterm.agent.compaction import points as p
from fieldterm.agent.events import Activity, Emit
from fieldterm.agent.providers import provider
from fieldterm.agent.providers.client import ModelClient
from fieldterm.agent.providers.disclosure import Disclosure
from fieldterm.agent.providers.failures import ModelError
from fieldterm.agent.providers.models import Model, Models
from fieldterm.agent.templates import prompt_file
from fieldterm.agent.turn_log import TurnLog
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.tree import LogEntry
from fieldterm.chatlog.text import one_line

_SECTION_BY_HANDOVER_HEADING = {"Corrections": p.CONSTRAINTS, "State": p.PROGRESS}
_NO_NEXT_STEPS = "The chat names none"
_SPEAKERS = {"user": "person", "queued": "person", "reply": "agent"}
_DENSE_CHARS_PER_TOKEN = 3
"""Addresses and tools' output are denser than prose, and an overflow is never retried."""
_MAX_CALL_CHARS = 6_000
_MIN_CHUNK_CHARS = 500
_CUT_NOTE_CHARS = 60
_MAX_FOCUS_CHARS = 1_000


@dataclass(frozen=True, slots=True)
class Stretch:
    """What is to be summarised."""

    entries: list[LogEntry]
    span: str
    """The range of addresses that the summary will stand for, with any that `earlier` did."""
    max_chars: int
    earlier: list[r.Point] = field(default_factory=list)
    """The summary of what came before, which the new one takes over."""
    earlier_from_archive: bool = False
    focus: str = ""
    """What the person wants the summary to keep."""

    @property
    def holds_archive_text(self) -> bool:
        return self.earlier_from_archive or any(entry.holds_archive_text for entry in self.entries)


@dataclass(frozen=True, slots=True)
class Written:
    points: list[r.Point]
    author: str
    """A model's name, or else "offline-draft" or "trim"."""
    from_archive: bool


def window_of(model: Model, models: Models) -> int:
    """Return one model's window. The setting is for the main model, and for any that is unknown."""
    if model.is_ollama:
        return provider.context_tokens(models)
    known = int(provider.model_info(model).get("max_input_tokens") or 0)
    if known and models.main and model.name != models.main.name:
        return known
    return models.context_tokens or known or provider.DEFAULT_CONTEXT_TOKENS


def summarisers(models: Models) -> list[Model]:
    """Return the models to try. A chat with a local model does not go to a remote fast one."""
    if models.script or not models.main:
        return []
    fast = [
        model for model in models.role_chain("smol") if models.main.is_remote or not model.is_remote
    ]
    candidates = [*fast, *models.main_and_fallback()]
    return [model for index, model in enumerate(candidates) if model not in candidates[:index]]


class Summariser:
    def __init__(self, client: ModelClient, log: TurnLog, emit: Emit) -> None:
        self._client = client
        self._log = log
        self._emit = emit

    async def write(self, stretch: Stretch) -> Written:
        tree = self._log.tree
        chat = Chat(tree.info(), tree.nodes())
        for model in summarisers(self._client.models):
            disclosure = await self._client.disclosure(model, stretch.holds_archive_text)
            is_withheld = disclosure.withholds(stretch.holds_archive_text)
            if is_withheld and model != self._client.model:
                continue  # It would miss what the main model may have been sent.
            try:
                points = await self._fold(model, disclosure, chat, stretch)
            except ModelError as error:
                self._log.note(f"{model.name} could not summarise: {error.reason}")
            else:
                return Written(points, model.name, stretch.holds_archive_text and not is_withheld)
        self._emit(Activity("drafting a summary", waits_for="summary"))
        return await asyncio.to_thread(draft_offline, chat, stretch)

    async def _fold(
        self, model: Model, disclosure: Disclosure, chat: Chat, stretch: Stretch
    ) -> list[r.Point]:
        """Send the stretch in chunks that fit this model, each with the summary so far."""
        await provider.load()
        window = window_of(model, self._client.models)
        window_chars = window * _DENSE_CHARS_PER_TOKEN
        max_chars = min(stretch.max_chars, window_chars // 5)
        instructions = prompt_file("summariser.md").replace("$words", str(max_chars // 10))
        if stretch.focus:
            focus = one_line(disclosure.text(stretch.focus), _MAX_FOCUS_CHARS)
            instructions += f"\nThe person asks you to keep this above all: {focus}"
        # The summary counts twice: once as it is sent, and once as it is written anew.
        chunk_chars = window_chars - len(instructions) - 2 * max_chars
        if chunk_chars < _MIN_CHUNK_CHARS:
            raise ModelError("overflow", f"its window of {window:,} tokens is too small.")
        chunks = await asyncio.to_thread(_chunks, stretch.entries, disclosure, chunk_chars)

        points = [] if disclosure.withholds(stretch.earlier_from_archive) else stretch.earlier
        for number, chunk in enumerate(chunks, 1):
            part = f", part {number} of {len(chunks)}" if len(chunks) > 1 else ""
            self._emit(Activity(f"summarising with {model.name}{part}", waits_for="summary"))
            so_far = disclosure.text(p.format_points(p.fit_points(points, max_chars)))
            request = f"<summary>\n{so_far}\n</summary>\n\n<messages>\n{chunk}\n</messages>"
            messages = [
                {"role": "system", "content": instructions},
                {"role": "user", "content": request},
            ]
            from_archive = stretch.holds_archive_text and disclosure.allows_archive_text
            reply = await self._client.complete(model, messages, window, from_archive)
            points = p.parse_points(reply, chat, stretch.span)
            if not points:
                raise ModelError("declined", "its reply was not a summary.")
        return points


def _chunks(entries: list[LogEntry], disclosure: Disclosure, max_chars: int) -> list[str]:
    messages = deque(text for entry in entries for text in _messages(entry, disclosure, max_chars))
    chunks = []
    while messages:
        chunk = messages.popleft()
        while messages and len(chunk) + len(messages[0]) < max_chars:
            chunk += "\n" + messages.popleft()
        chunks.append(chunk)
    return chunks


def _messages(entry: LogEntry, disclosure: Disclosure, max_chars: int) -> list[str]:
    """Return each block that the model was sent, under its address. It is redacted, then cut."""
    if isinstance(entry.step, r.Note) or (entry.replied and entry.replied.discarded):
        return []
    messages = []
    for index, block in enumerate(entry.node.blocks):
        if block.kind in ("thinking", "status"):
            continue
        from_archive = entry.holds_archive_text if block.tool else entry.from_archive
        text = disclosure.text(block.text, from_archive)
        speaker = _SPEAKERS.get(block.kind, block.kind)
        limit = min(max_chars, _MAX_CALL_CHARS) if block.tool else max_chars
        messages.append(_without_middle(f"[{entry.step.id}.b{index}] {speaker}: {text}", limit))
    return messages


def _without_middle(text: str, max_chars: int) -> str:
    if len(text) <= max_chars:
        return text
    half = (max_chars - _CUT_NOTE_CHARS) // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters were cut here]\n{text[-half:]}"


def draft_offline(chat: Chat, stretch: Stretch) -> Written:
    """Quote the stretch, as the `handover` draft does. With nothing to quote, only cite it."""
    from fieldterm.lenses.drafts import DRAFTED
    from fieldterm.lenses.drafts.handover import draft_handover
    from fieldterm.lenses.drafts.redaction import with_ellipses

    carried = list(stretch.earlier)
    blocks = []
    for entry in stretch.entries:
        if isinstance(entry.step, r.Summary):
            carried += entry.step.points
        elif not isinstance(entry.step, r.Note):
            blocks += entry.node.blocks

    drafted = []
    section = p.PROGRESS
    for block in map(with_ellipses, draft_handover(chat.subset(blocks))):
        text = block.text
        if text.startswith("**"):
            heading, _, text = text.partition("\n")
            heading = heading.strip("*")
            section = _SECTION_BY_HANDOVER_HEADING.get(heading, heading)
        if section == p.NEXT_STEPS and _NO_NEXT_STEPS in text:
            continue  # The chat goes on after this stretch, so the agent must not stop to ask.
        drafted.append(r.Point(section, one_line(text.removeprefix("- "), 600), [*block.sources]))

    if not drafted:
        trimmed = r.Point(p.PROGRESS, "Messages were left out with no summary.", [stretch.span])
        return Written([*carried, trimmed], "trim", stretch.holds_archive_text)
    still_true = [point for point in carried if point.section != p.NEXT_STEPS]
    return Written([*still_true, *drafted], DRAFTED, stretch.holds_archive_text)
