"""Helpers for the tests of drafts."""

from fieldterm.chatlog.tool_text import add_result, call_block
from fieldterm.lenses.checks import check_lens
from fieldterm.lenses.drafts import draft_lens
from fieldterm.lenses.markup import parse_lens


def call(name, family, result, failed=False, changed=(), **arguments):
    block = call_block(name, family, arguments)
    add_result(block, result)
    block.tool.failed, block.tool.changed = failed, changed
    return block


def drafted(chat, kind="storyline"):
    """Draft a lens that must pass the check, and return each block's role, sources and text."""
    markup = draft_lens(chat, kind)
    report = check_lens(chat, markup)
    assert (report.problems, report.ungrounded) == ([], [])
    return [(block.role, ", ".join(block.sources), block.text) for block in parse_lens(markup)]
