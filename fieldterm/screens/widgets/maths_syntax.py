"""A mistune plugin that finds LaTeX between `$`, `$$`, `\\(` or `\\[` and their closers.

mistune's own takes prices and shell variables for maths, and coding chats are full of those.
"""

import re
from typing import Any

# A formula cannot hold its own opener, which keeps the search linear in hostile text.
_BLOCK = (
    r"^ {0,3}(?:\$\$(?P<dollar_block>[^$`]+)\$\$"
    r"|\\\[(?P<bracket_block>(?:[^\\`]|\\[^\[\]])+)\\\])[ \t]*(?:\n|$)"
)
_INLINE = (
    r"(?<![\w$])(?P<dollars>\$\$?)(?P<dollar_inline>[^\s$`](?:[^$`\n]*[^\s$`\\])?)"
    r"(?P=dollars)(?![\w${(])"
    r"|\\\((?P<bracket_inline>(?:[^\\`\n]|\\[^()\n])+)\\\)"
)
_COMMAND = re.compile(r"\\[a-zA-Z]{2}")
_PROSE_OR_CODE = re.compile(r"[a-zA-Z]{4}|[\"@#;?]|^[{)/,.]|[-+*/,.:=_]$")


def maths_plugin(md: Any) -> None:
    block = md.block
    block.register("block_maths", _BLOCK, _parse_block, before="list")
    for rules in (block.list_rules, block.block_quote_rules):
        block.insert_rule(rules, "block_maths", before="list")
    md.inline.register("inline_maths", _INLINE, _parse_inline, before="escape")


def _parse_block(parser: Any, match: re.Match[str], state: Any) -> int | None:
    formula = match["dollar_block"] or match["bracket_block"]
    if match["bracket_block"] and not re.search(r"[\\^_=+<>]", formula):
        return None  # These are escaped brackets, as in \[1\].
    state.append_token({"type": "block_code", "raw": formula.strip(), "attrs": {"info": "math"}})
    return match.end()


def _parse_inline(parser: Any, match: re.Match[str], state: Any) -> int:
    formula = (match["dollar_inline"] or match["bracket_inline"]).strip()
    if _COMMAND.search(formula) or not _PROSE_OR_CODE.search(formula):
        state.append_token({"type": "inline_maths", "raw": match[0], "formula": formula})
        return match.end()
    opener = match["dollars"] or "\\("
    state.append_token({"type": "text", "raw": opener.removeprefix("\\")})
    return match.start() + len(opener)
