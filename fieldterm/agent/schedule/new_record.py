"""Checks what an agent asks to schedule, and makes its record."""

import asyncio
from typing import NamedTuple

from fieldterm.agent.identity import split_child_key
from fieldterm.agent.mail.caps import next_hops
from fieldterm.agent.mail.directory import resolve
from fieldterm.agent.mail.message import MAX_TEXT_CHARS
from fieldterm.agent.schedule.records import MAX_SECONDS, MIN_REPEAT_SECONDS, Scheduled
from fieldterm.agent.schedule.scheduler import Scheduler
from fieldterm.agent.schedule.times import due_time
from fieldterm.agent.tools.definition import ToolContext
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.errors import FieldtermError

MAX_IN_A_CHAT = 50


class Timing(NamedTuple):
    delay: float | None
    at: str
    every: int | None


async def new_record(
    scheduler: Scheduler,
    context: ToolContext,
    key: str,
    tree: LogTree,
    text: str,
    timing: Timing,
    to: str,
) -> Scheduled:
    text = await context.redact(text.strip())
    if not text:
        raise FieldtermError("The message is empty.")
    if len(text) > MAX_TEXT_CHARS:
        raise FieldtermError(f"The message is over the limit of {MAX_TEXT_CHARS:,} characters.")
    every = timing.every or None
    if every and not MIN_REPEAT_SECONDS <= every <= MAX_SECONDS:
        raise FieldtermError(f"every must be between {MIN_REPEAT_SECONDS} seconds and a year.")
    if len(scheduler.records_of(key)) >= MAX_IN_A_CHAT:
        raise FieldtermError(f"{MAX_IN_A_CHAT} messages are scheduled already. Cancel one first.")
    address = await _other_address(to.strip(), own=scheduler.chats.mailbox(key).address)
    top_key, _child = split_child_key(key) or (key, "")
    return Scheduled(
        id=scheduler.store.new_id(),
        owner=scheduler.owner,
        chat=key,
        box=top_key if scheduler.chats.has_box(top_key) else "",
        to=address,
        text=text,
        due=due_time(scheduler.clock(), timing.delay, timing.at, every),
        every=every,
        hops=next_hops(tree) if address else 0,
        from_archive=context.from_archive,
    )


async def _other_address(name: str, own: str) -> str:
    """A name is looked up now, so that a later chat of that name cannot receive the message."""
    if name in ("", "self", own):
        return ""
    if "@" in name:
        raise FieldtermError("Only mail to a chat on this machine can be scheduled.")
    address = (await asyncio.to_thread(resolve, name)).address
    return "" if address == own else address
