"""Keeps our own instructions from speaking of tools that are off."""

import fnmatch
import re
from collections.abc import Collection

from fieldterm.agent.tools.definition import wire_name

_LIST_ITEM = re.compile(r"^- .*(?:\n  .*)*\n?", re.MULTILINE)
_QUOTED_NAME = re.compile(r"`([\w.]+\*?)[`(]")


def without_tools(text: str, off: Collection[str], on: Collection[str]) -> str:
    """Drop each item of a Markdown list that names, in backticks, a tool that is off.

    An item that names a glob is dropped only if no such tool is left. The names are wire names.
    """

    def is_off(pattern: str) -> bool:
        return bool(fnmatch.filter(off, pattern)) and not fnmatch.filter(on, pattern)

    def kept(item: re.Match[str]) -> str:
        names = _QUOTED_NAME.findall(item[0])
        return "" if any(is_off(wire_name(name)) for name in names) else item[0]

    return _LIST_ITEM.sub(kept, text) if off else text
