"""Saves a summary in the agent's chat as a lens, so that the lens viewer can zoom into it."""

from fieldterm.agent.compaction.points import lens_markup
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.sources.own.records import Summary
from fieldterm.errors import FieldtermError
from fieldterm.lenses.library import Library


def save_summary_lens(library: Library, chat: Chat, summary: Summary) -> str:
    """Return the lens's full name. One that was saved before is left as it is."""
    try:
        library.identify(chat.info.id)
    except FieldtermError:
        raise FieldtermError(
            "The archive has not read this chat yet. /zoom shows what the summary cites."
        ) from None
    name = f"{summary.kind}-{summary.id[:6]}"
    if all(lens.name != name for lens in library.lenses(chat.info)):
        report = library.save(chat, name, lens_markup(summary.points), model=summary.author)
        if not report.ok:
            raise FieldtermError(f"That summary is damaged: {report.problems[0]}")
    return f"{chat.info.id}#{name}"
