"""Claude Code's session logs."""

import re
from collections.abc import Iterator
from pathlib import Path

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.sources.claude_code.log import SessionLog
from fieldterm.chatlog.sources.claude_code.records import DECODER, SOURCE
from fieldterm.chatlog.sources.claude_code.saved_output import awaited_files, is_readable
from fieldterm.chatlog.sources.places import Place
from fieldterm.chatlog.sources.reader import CannotResumeError, Part, Reader, Reading
from fieldterm.chatlog.sources.shared.json_lines import BATCHES_PER_PART, JsonLines
from fieldterm.chatlog.sources.shared.saved_state import load_state, save_state

# Keys and record types that no other format has. Inside a string their quotes would be escaped.
_SIGN = re.compile(
    rb'"(?:parentUuid|leafUuid|isSidechain)"\s*:'
    rb'|"type"\s*:\s*"(?:file-history-snapshot|queue-operation|permission-mode|(?:custom|ai)-title)"'
)
_LINE_OPENING = re.compile(rb'^[ \t]*\{[ \t]*"', re.MULTILINE)


class ClaudeCodeReader(Reader):
    name = SOURCE
    version = 2
    places = (Place("CLAUDE_CONFIG_DIR", "projects", ("~/.claude", "~/.config/claude")),)
    claims_loosely = True

    def is_side_file(self, path: Path, head: bytes) -> bool:
        return path.name == "journal.jsonl"

    def resume_command(self, chat: ChatInfo) -> list[str]:
        return ["claude", "--resume", chat.source_id]

    def claims(self, path: Path, head: bytes) -> bool:
        # A saved tool result or a note may quote a log, so other files must also begin as one.
        begins = (
            _LINE_OPENING.search(head) if path.suffix == ".jsonl" else head.lstrip()[:2] == b'{"'
        )
        return bool(begins and _SIGN.search(head)) and path.parent.name != "tool-results"

    def read(self, reading: Reading) -> Iterator[Part]:
        resumed = reading.offset > 0
        log = load_state(reading, SessionLog) or SessionLog()
        for saved in map(Path, log.awaited_files):
            if is_readable(saved):
                raise CannotResumeError
            reading.companions.append(saved)
        lines = JsonLines(reading, DECODER, log.lines_read)
        for number, records in enumerate(lines.batches()):
            if number and not number % BATCHES_PER_PART:
                yield from log.parts(reading, more=True)
            if resumed:
                log.refuse_late_parents(records)
            log.add(records, reading)
        yield from log.parts(reading, more=False)
        log.lines_read = lines.lines_read
        log.awaited_files = awaited_files(reading)
        save_state(reading, log)


READER = ClaudeCodeReader()
