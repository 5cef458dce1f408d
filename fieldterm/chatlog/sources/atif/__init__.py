"""Trajectories in the Agent Trajectory Interchange Format, v1.0 to v1.8, read leniently."""

from collections.abc import Iterator
from pathlib import Path

from fieldterm.chatlog.sources.reader import Part, Reader, Reading
from fieldterm.chatlog.sources.shared.json_keys import outer_keys

# Long tool definitions or a long first step can push the other keys past the head.
_SIGNS = (
    {"steps.step_id", "steps.source"},
    {"steps.message", "steps.source", "agent.name"},
    {"agent.name", "agent.tool_definitions"},
)


class AtifReader(Reader):
    name = "atif"
    version = 2

    def claims(self, path: Path, head: bytes) -> bool:
        if not any(word in head for word in (b'"ATIF-v', b'"steps"', b'"tool_definitions"')):
            return False
        keys = outer_keys(head)
        is_labelled = b'"ATIF-v' in head and "schema_version" in keys
        return (is_labelled and bool({"agent", "steps"} & keys)) or any(
            map(keys.issuperset, _SIGNS)
        )

    def read(self, reading: Reading) -> Iterator[Part]:
        from fieldterm.chatlog.sources.atif.chats import read_trajectories

        return read_trajectories(reading)


READER = AtifReader()
