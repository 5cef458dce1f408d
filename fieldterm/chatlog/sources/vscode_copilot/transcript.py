"""Event transcripts, which are all that a machine reached over SSH has of a chat."""

from collections.abc import Iterator

from fieldterm.chatlog.sources.copilot_cli.log import read_log
from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.vscode import workspace_folder


def read_transcript(reading: Reading, source: str) -> Iterator[Part]:
    """Read a transcript, unless VS Code has also saved the session, which says more."""
    path = reading.path
    if path.parent.parent.name != "GitHub.copilot-chat":
        yield from read_log(reading, source)
        return
    storage = path.parents[2]
    sessions = storage / "chatSessions"
    if any((sessions / f"{path.stem}{suffix}").exists() for suffix in (".json", ".jsonl")):
        return
    # Where VS Code saves sessions, it does so a little later, and with other ids.
    session_may_follow = sessions.is_dir()
    for part in read_log(reading, source, folder=workspace_folder(storage, reading)):
        if session_may_follow:
            _give_way(part)
        yield part


def _give_way(part: Part) -> None:
    """Let the session replace these nodes. To do so it must not seem to be the older copy."""
    request_times = []
    for node in part.nodes:
        node.provisional = True
        if any(block.kind == "user" for block in node.blocks):
            request_times.append(node.time)
    if part.nodes:
        part.info.updated = max(request_times, default=part.nodes[0].time)
