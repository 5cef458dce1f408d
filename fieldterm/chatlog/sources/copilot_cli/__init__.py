"""GitHub Copilot CLI's event logs."""

import re
from collections.abc import Iterator
from pathlib import Path

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.sources.places import Place
from fieldterm.chatlog.sources.reader import Part, Reader, Reading
from fieldterm.chatlog.sources.shared.json_keys import outer_keys

_EVENT_TYPE = re.compile(rb'"type"\s*:\s*"(?:session\.start|(?:user|assistant|system)\.message)"')


def is_event_log(path: Path, head: bytes) -> bool:
    """Whether the file has Copilot's events, which both the CLI and VS Code write."""
    is_log = path.suffix.lower() == ".jsonl" or head.lstrip().startswith(b"{")
    if not (is_log and _EVENT_TYPE.search(head)):
        return False
    # The first line may be damaged, and the last one that the head holds may be cut off.
    return any(
        _EVENT_TYPE.search(line) and {"type", "data", "id", "timestamp"} <= outer_keys(line)
        for line in head.split(b"\n", 8)[:8]
    )


def is_from_vscode(path: Path, head: bytes) -> bool:
    first_line = head.lstrip().partition(b"\n")[0]
    return "GitHub.copilot-chat" in path.parts or "data.vscodeVersion" in outer_keys(first_line)


class CopilotCliReader(Reader):
    name = "copilot-cli"
    places = (Place("COPILOT_HOME", "session-state", ("~/.copilot",)),)

    def claims(self, path: Path, head: bytes) -> bool:
        return is_event_log(path, head) and not is_from_vscode(path, head)

    def is_side_file(self, path: Path, head: bytes) -> bool:
        return "session-state" in path.parts[:-2] and path.name != "events.jsonl"

    def resume_command(self, chat: ChatInfo) -> list[str]:
        return ["copilot", f"--resume={chat.source_id}"]

    def read(self, reading: Reading) -> Iterator[Part]:
        from fieldterm.chatlog.sources.copilot_cli.log import read_log, session_title

        return read_log(reading, self.name, title=session_title(reading))


READER = CopilotCliReader()
