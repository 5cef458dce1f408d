"""A lens, what it is over, and so on down to the chat: the levels that the lens viewer shows."""

from dataclasses import dataclass, field

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.text import one_line
from fieldterm.lenses.library import Library
from fieldterm.lenses.markup import LensBlock


@dataclass(slots=True)
class Level:
    chat: Chat
    lens: str = ""
    """Empty for the chat at the bottom, which has none of what follows."""
    blocks: list[LensBlock] = field(default_factory=list)
    """The lens's blocks as they are on screen."""
    summary: str = ""
    stale: list[str] = field(default_factory=list)
    cites: dict[str, list[str]] = field(default_factory=dict)
    """For each block, the addresses on the level below that it stands for."""
    cited_by: dict[str, list[str]] = field(default_factory=dict)
    """The same, read the other way."""
    notes: dict[str, list[str]] = field(default_factory=dict)


def load_chain(library: Library, name: str, loaded: Chat | None = None) -> list[Level]:
    """From the top down. `loaded` is a chat that need not be opened again."""
    chat = loaded if loaded and loaded.info.id == name else library.open_chat(name)
    base = library.base_of(chat.info.id) if chat.info.source == "lens" else None
    if base is None:
        return [Level(chat)]
    below = load_chain(library, base[0], loaded)
    review = library.review(below[0].chat, lens := library.read(below[0].chat, base[1]))
    level = Level(chat, base[1], lens.blocks, stale=review.reasons)
    if (ratio := lens.record.stats.get("compression", "")) and ratio.partition(".")[0] not in "01":
        level.summary = f"{one_line(ratio, 8)}× shorter"
    for block, found in zip(chat.blocks(), review.blocks, strict=False):
        level.cites[block.address] = found.cited
        for address in found.cited:
            level.cited_by.setdefault(address, []).append(block.address)
        listed = {"not in the cited text": found.ungrounded, "no longer there": found.unresolved}
        notes = [
            f"{why}: {one_line(', '.join(items), 300)}" for why, items in listed.items() if items
        ]
        if found.changed and not found.unresolved:
            notes.append("the cited text has changed since this was written")
        level.notes[block.address] = notes
    return [level, *below]
