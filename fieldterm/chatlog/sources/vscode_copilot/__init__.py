"""The chats of GitHub Copilot in VS Code."""

import re
from collections.abc import Iterator
from pathlib import Path

from fieldterm.chatlog.sources.copilot_cli import is_event_log, is_from_vscode
from fieldterm.chatlog.sources.reader import Part, Reader, Reading
from fieldterm.chatlog.sources.shared.head import read_head
from fieldterm.chatlog.sources.shared.json_keys import outer_keys
from fieldterm.chatlog.sources.shared.vscode import VS_CODE, editor_places

_SESSION_FOLDERS = ("chatSessions", "emptyWindowChatSessions", "transferredChatSessions")
_OPERATION = re.compile(rb'^\s*\{\s*"kind"\s*:\s*[0-3]\s*,\s*"[kv]"', re.MULTILINE)


def _is_operation_log(path: Path, head: bytes) -> bool:
    is_in_place = path.parent.name in _SESSION_FOLDERS and path.suffix == ".jsonl"
    if is_in_place and _OPERATION.search(head):  # Its first line may be damaged.
        return True
    if b'"requests"' not in head and b'"responderUsername"' not in head:
        return False
    keys = outer_keys(head)
    return "v.responderUsername" in keys or {"kind", "v.requests"} <= keys


def _is_whole_session(path: Path, head: bytes) -> bool:
    if b'"requests"' not in head:
        return False
    keys = outer_keys(head)
    marks = {"responderUsername", "requesterUsername", "requests.variableData"}
    return "requests" in keys and bool(marks & keys or path.parent.name in _SESSION_FOLDERS)


class VsCodeCopilotReader(Reader):
    name = "vscode-copilot"
    places = (
        *editor_places("workspaceStorage/*/chatSessions", VS_CODE),
        *editor_places("workspaceStorage/*/GitHub.copilot-chat/transcripts", VS_CODE),
        *editor_places("globalStorage/emptyWindowChatSessions", VS_CODE),
        *editor_places("globalStorage/transferredChatSessions", VS_CODE),
    )

    def claims(self, path: Path, head: bytes) -> bool:
        if _is_operation_log(path, head) or _is_whole_session(path, head):
            return True
        return is_event_log(path, head) and is_from_vscode(path, head)

    def read(self, reading: Reading) -> Iterator[Part]:
        from fieldterm.chatlog.sources.vscode_copilot import history, session, transcript

        head = read_head(reading.path)
        if _is_operation_log(reading.path, head):
            return session.read_session(history.replay(reading), reading, self.name)
        if _is_whole_session(reading.path, head):
            return session.read_session(history.load(reading), reading, self.name)
        return transcript.read_transcript(reading, self.name)


READER = VsCodeCopilotReader()
