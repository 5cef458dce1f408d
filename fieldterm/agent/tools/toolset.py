"""The tools that a chat has now. They can change between any two calls, as boxes run and stop."""

import fnmatch
from collections.abc import Callable, Container, Iterable, Sequence

from fieldterm.agent.tools.definition import Tool, wire_name
from fieldterm.agent.tools.selection import ToolSelection


class ToolSet:
    """`list_described` gives the wire names of the on-demand tools that the model has asked for."""

    def __init__(
        self,
        list_tools: Callable[[], Iterable[Tool]],
        list_described: Callable[[], Container[str]] = tuple,
    ) -> None:
        self._list_tools = list_tools
        self._list_described = list_described
        self.withheld: Sequence[str] = ()
        """Names or globs of tools that are neither offered nor callable."""
        self.selection = ToolSelection()
        self.added: list[Tool] = []
        """Tools that the engine has made for this chat alone. Any listed tool replaces one."""

    def available(self) -> dict[str, Tool]:
        """Return every tool, on or off, by its wire name. Of two with one name, the later wins."""
        tools = [*self.added, *self._list_tools()]
        return {tool.wire_name: tool for tool in tools if tool.exposure != "hidden"}

    def by_name(self) -> dict[str, Tool]:
        """Return every callable tool by its wire name."""
        return {name: tool for name, tool in self.available().items() if not self.why_off(name)}

    def why_off(self, name: str) -> str:
        """Return what has turned off the tool with this wire name, or "" if it is on."""
        for pattern in self.withheld:
            if fnmatch.fnmatchcase(name, wire_name(pattern)):
                return "the options of this turn"
        return self.selection.why_off(name)

    def switched_off(self, name: str) -> str:
        """`why_off` for a name that a model called. A withheld tool must seem not to exist."""
        name = wire_name(name)
        reason = self.selection.why_off(name)
        return reason if reason and name in self.available() else ""

    def offered(self) -> list[Tool]:
        """Return the tools that are declared in a request to the model."""
        described = self._list_described()
        return [
            tool
            for name, tool in self.by_name().items()
            if self.selection.is_direct(tool) or (tool.exposure != "programs" and name in described)
        ]
