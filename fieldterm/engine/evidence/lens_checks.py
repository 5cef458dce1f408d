"""Evaluating checks on the lenses in a task's own archive."""

from pathlib import Path

from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.engine.evidence.specs import Check
from fieldterm.lenses.checks import check_lens
from fieldterm.lenses.citations import resolve_sources
from fieldterm.lenses.library import Library


def evaluate_lens_check(check: Check, archive_folder: Path) -> tuple[bool, str]:
    """Return whether the check passed, and why. Raises if its chat, lens or range is missing."""
    chat_name, _, lens_name = check.lens.rpartition("#")
    with Archive.open(archive_folder) as archive:
        library = Library(archive)
        chat = library.open_chat(chat_name)
        lens = library.read(chat, lens_name)
        if check.kind == "lens-contains":
            has_text = any(check.text in block.text for block in lens.blocks)
            return has_text, f"it {'has' if has_text else 'lacks'} '{one_line(check.text, 40)}'"
        if check.kind == "lens-cites":
            cited: set[str] = set()
            for lens_block in lens.blocks:
                cited |= {each.address for each in resolve_sources(chat, lens_block.sources).blocks}
            for block in chat.resolve(check.text):
                if block.address not in cited:
                    return False, f"it does not cite {block.address}"
            return True, f"it cites {check.text}"
        report = check_lens(chat, lens.markup)
    if check.kind == "lens-shorter":
        compression = float(report.stats["compression"])
        return compression >= check.fraction, f"what it cites is {compression:g} times as long"
    if report.problems:
        return False, report.problems[0]
    if report.ungrounded:
        return False, f"'{report.ungrounded[0].text}' is not in what it cites"
    return True, f"{format_count(len(lens.blocks), 'block')}, grounded"
