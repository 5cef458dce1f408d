"""Trajectories in the Agent Trajectory Interchange Format, v1.0 to v1.8, read leniently."""

from collections.abc import Iterator
from pathlib import Path

from fieldterm.chatlog.sources.reader import Part, Reader, Reading
from fieldterm.chatlog.sources.shared.json_keys import outer_keys

# Any one of these sets is enough, as long tool definitions or a long first step can fill the head.
_TELLING_KEYS = (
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
        if is_labelled and ("agent" in keys or "steps" in keys):
            return True
        return any(keys >= telling for telling in _TELLING_KEYS)

    def read(self, reading: Reading) -> Iterator[Part]:
        from fieldterm.chatlog.sources.atif.chats import read_trajectories

        return read_trajectories(reading)


READER = AtifReader()
