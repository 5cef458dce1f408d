"""What a lens block's sources stand for in the chat below."""

from collections.abc import Iterable
from dataclasses import dataclass

from fieldterm.chatlog.addresses import AddressError
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block


@dataclass(frozen=True, slots=True)
class ResolvedSources:
    blocks: list[Block]
    """In the order cited, each once."""
    unresolved: dict[str, str]
    """The reason for each item that does not resolve."""


def resolve_sources(chat: Chat, sources: Iterable[str]) -> ResolvedSources:
    runs, unresolved = [], {}
    for item in sources:
        try:
            runs.append(chat.resolve(item))
        except AddressError as error:
            unresolved[item] = str(error)
    if len(runs) == 1:
        return ResolvedSources(runs[0], unresolved)
    distinct = {block.address: block for run in runs for block in run}
    return ResolvedSources(list(distinct.values()), unresolved)
