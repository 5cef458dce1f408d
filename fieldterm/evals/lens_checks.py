"""Judging checks on the lenses in a task's own archive."""

from pathlib import Path

from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.evals.specs import Check
from fieldterm.lenses.checks import check_lens
from fieldterm.lenses.citations import resolve_sources
from fieldterm.lenses.library import Library


def judge_lens(check: Check, folder: Path) -> tuple[bool, str]:
    """Raises FieldtermError if there is no such chat, lens or range."""
    below, _, name = check.lens.rpartition("#")
    with Archive.open(folder) as archive:
        library = Library(archive)
        lens = library.read(chat := library.open_chat(below), name)
        if check.kind == "lens-contains":
            holds = any(check.text in block.text for block in lens.blocks)
            return holds, f"it {'has' if holds else 'lacks'} '{one_line(check.text, 40)}'"
        if check.kind == "lens-cites":
            cited = {
                b.address
                for block in lens.blocks
                for b in resolve_sources(chat, block.sources).blocks
            }
            left = [b.address for b in chat.resolve(check.text) if b.address not in cited]
            return not left, f"it does not cite {left[0]}" if left else f"it cites {check.text}"
        report = check_lens(chat, lens.markup)
    if check.kind == "lens-shorter":
        times = float(report.stats["compression"])
        return times >= check.fraction, f"what it cites is {times:g} times as long"
    faults = [*report.problems, *(f"'{u.text}' is not in what it cites" for u in report.ungrounded)]
    return not faults, faults[
        0
    ] if faults else f"{format_count(len(lens.blocks), 'block')}, grounded"
