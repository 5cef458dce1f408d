"""Loads the levels of the lens viewer: a lens, the lenses under it, and the chat at the bottom."""

from contextlib import suppress
from dataclasses import dataclass, field

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError
from fieldterm.lenses.library import Library
from fieldterm.lenses.markup import LensBlock


@dataclass(slots=True)
class Level:
    """One column of the viewer. For the chat at the bottom, only `chat` is set."""

    chat: Chat
    lens: str = ""
    """The name of the lens."""
    blocks: list[LensBlock] = field(default_factory=list)
    compression_label: str = ""
    stale_reasons: list[str] = field(default_factory=list)
    cites: dict[str, list[str]] = field(default_factory=dict)
    """Maps each block's address to the addresses that it cites on the level below."""
    cited_by: dict[str, list[str]] = field(default_factory=dict)
    """Maps an address on the level below to the addresses of the blocks here that cite it."""
    warnings: dict[str, list[str]] = field(default_factory=dict)
    """The warnings to show under each block, by address."""


def load_levels(library: Library, name: str, loaded_chat: Chat | None = None) -> list[Level]:
    """Load the levels from `name` down. `loaded_chat` does not have to be loaded again."""
    chat = loaded_chat if loaded_chat and loaded_chat.info.id == name else library.open_chat(name)
    base = library.base_of(chat.info.id) if chat.info.source == "lens" else None
    if base is None:
        return [Level(chat)]

    base_name, lens_name = base
    lower_levels = load_levels(library, base_name, loaded_chat)
    chat_below = lower_levels[0].chat
    lens = library.read(chat_below, lens_name)
    review = library.review(chat_below, lens)
    level = Level(chat, lens_name, lens.blocks, stale_reasons=review.reasons)
    level.compression_label = _compression_label(lens.record.stats.get("compression", ""))
    for block, findings in zip(chat.blocks(), review.blocks, strict=False):
        level.cites[block.address] = findings.cited
        for address in findings.cited:
            level.cited_by.setdefault(address, []).append(block.address)
        warnings = level.warnings[block.address] = []
        if findings.ungrounded:
            warnings.append(f"not in the cited text: {_short_list(findings.ungrounded)}")
        if findings.unresolved:
            warnings.append(f"no longer there: {_short_list(findings.unresolved)}")
        elif findings.changed:
            warnings.append("the cited text has changed since this was written")
    return [level, *lower_levels]


def levels_citing(library: Library, chat: Chat, address: str) -> list[Level]:
    """Load the first lens over a chat that cites the address. There may be none."""
    for lens in library.lenses(chat.info):
        with suppress(FieldtermError):  # A lens that cannot be read must not hide the chat.
            levels = load_levels(library, f"{chat.info.id}#{lens.name}", chat)
            if address in levels[0].cited_by:
                return levels
    return []


def _compression_label(ratio: str) -> str:
    """Return a label such as "12.5× shorter". A ratio below 2 is not worth showing."""
    if ratio.partition(".")[0] in ("", "0", "1"):
        return ""
    return f"{one_line(ratio, 8)}× shorter"


def _short_list(items: list[str]) -> str:
    return one_line(", ".join(items), 300)
