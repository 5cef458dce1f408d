"""Which tools are on, and which of those a model is shown before it asks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import NamedTuple

from fieldterm.agent.tools.definition import Tool, wire_name
from fieldterm.settings import LoadMode

DISCOVERY_TOOL = "describe_tools"
_MINIMAL = frozenset(["repo_read", "repo_write", "repo_patch", "bash"])
_LEAN = _MINIMAL | {
    "repo_list", "repo_search", "ask_user", "read_result", "skill", "reply", DISCOVERY_TOOL,
}  # fmt: skip
_DOCUMENT_NAMESPACES = frozenset(["boxes", "python", "guides", "lens"])
_MEMORY_OF_CODE = "chatlog_blame"


class Switch(NamedTuple):
    pattern: str
    """A tool's name, or a glob."""
    is_on: bool
    source: str
    """Who set it, in words that complete "It was switched off by …"."""

    def matches(self, name: str) -> bool:
        return fnmatchcase(wire_name(name), wire_name(self.pattern))


@dataclass(frozen=True)
class ToolSelection:
    switches: Sequence[Switch] = ()
    """For each tool, the last that matches it wins."""
    mode: LoadMode = "default"
    in_checkout: bool = False
    has_boxes: bool = True
    _reasons: dict[str, str] = field(default_factory=dict, compare=False)

    def why_off(self, name: str) -> str:
        """Return what has turned off the tool with this wire name, or "" if it is on."""
        if name not in self._reasons:
            self._reasons[name] = self._find_reason(name)
        return self._reasons[name]

    def is_direct(self, tool: Tool) -> bool:
        """Whether a tool that is on is declared before the model has asked about it."""
        if tool.exposure not in ("direct", "on_demand"):
            return False
        if self.mode in ("all", "minimal") or self.why_off(DISCOVERY_TOOL):
            return True
        if self.mode == "lean":
            return tool.wire_name in _LEAN
        if self.in_checkout and tool.wire_name == _MEMORY_OF_CODE:
            return True
        if self.in_checkout and not self.has_boxes and tool.namespace in _DOCUMENT_NAMESPACES:
            return False
        return tool.exposure == "direct"

    def _find_reason(self, name: str) -> str:
        for switch in reversed(self.switches):
            if switch.matches(name):
                return "" if switch.is_on else switch.source
        if self.mode == "minimal" and name not in _MINIMAL:
            return "the load mode `minimal`"
        return ""
