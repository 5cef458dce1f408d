"""Claude Code's session logs."""

import re
from collections.abc import Iterator
from pathlib import Path

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.sources.claude_code.log import SessionLog
from fieldterm.chatlog.sources.claude_code.records import DECODER, SOURCE
from fieldterm.chatlog.sources.claude_code.saved_output import is_readable, missing_output_files
from fieldterm.chatlog.sources.places import Place
from fieldterm.chatlog.sources.reader import CannotResumeError, Part, Reader, Reading
from fieldterm.chatlog.sources.shared.json_lines import BATCHES_PER_PART, JsonLines
from fieldterm.chatlog.sources.shared.saved_state import load_state, save_state

# Keys and record types that no other format has. Inside a string their quotes would be escaped.
_DISTINCTIVE_JSON = re.compile(
    rb'"(?:parentUuid|leafUuid|isSidechain)"\s*:'
    rb'|"type"\s*:\s*"(?:file-history-snapshot|queue-operation|permission-mode|(?:custom|ai)-title)"'
)
_LINE_OPENING = re.compile(rb'^[ \t]*\{[ \t]*"', re.MULTILINE)


class ClaudeCodeReader(Reader):
    name = SOURCE
    start_command = ("claude",)
    version = 2
    places = (Place("CLAUDE_CONFIG_DIR", "projects", ("~/.claude", "~/.config/claude")),)
    claims_loosely = True

    def is_side_file(self, path: Path, head: bytes) -> bool:
        return path.name == "journal.jsonl"

    def resume_command(self, chat: ChatInfo) -> list[str]:
        return ["claude", "--resume", chat.source_id]

    def claims(self, path: Path, head: bytes) -> bool:
        # A saved tool result or a note may quote a log, so the file must also start like one.
        if path.suffix == ".jsonl":
            starts_like_log = bool(_LINE_OPENING.search(head))
        else:
            starts_like_log = head.lstrip().startswith(b'{"')
        if not starts_like_log or path.parent.name == "tool-results":
            return False
        return bool(_DISTINCTIVE_JSON.search(head))

    def read(self, reading: Reading) -> Iterator[Part]:
        is_resumed = reading.offset > 0
        log = load_state(reading, SessionLog) or SessionLog()
        for output_file in map(Path, log.missing_output_files):
            if is_readable(output_file):  # It replaces a preview that an earlier pass read.
                raise CannotResumeError
            reading.companions.append(output_file)
        lines = JsonLines(reading, DECODER, log.lines_read)
        for number, records in enumerate(lines.batches()):
            if number > 0 and number % BATCHES_PER_PART == 0:
                yield from log.parts(reading, more=True)
            if is_resumed:
                log.refuse_late_parents(records)
            log.add(records, reading)
        last_parts = list(log.parts(reading, more=False))
        for thread in log.threads.values():
            thread.trim()  # First, since merging a long chat's last part takes the most memory.
        yield from last_parts
        log.lines_read = lines.lines_read
        log.missing_output_files = missing_output_files(reading)
        save_state(reading, log)


READER = ClaudeCodeReader()
