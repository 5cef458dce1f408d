"""The tools that a chat has now. They can change between any two calls, as boxes run and stop."""

import fnmatch
from collections.abc import Callable, Container, Iterable, Sequence

from fieldterm.agent.tools.definition import Tool, wire_name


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

    def by_name(self) -> dict[str, Tool]:
        """Return every callable tool by its wire name. Of two with one name, the later wins."""
        tools = {tool.wire_name: tool for tool in self._list_tools() if tool.exposure != "hidden"}
        for pattern in self.withheld:
            for name in fnmatch.filter(tools, wire_name(pattern)):
                del tools[name]
        return tools

    def offered(self) -> list[Tool]:
        """Return the tools that are declared in a request to the model."""
        described = self._list_described()
        return [
            tool
            for name, tool in self.by_name().items()
            if tool.exposure == "direct" or (tool.exposure == "on_demand" and name in described)
        ]
