"""The tree that a log's lines describe. The archive, the engine and the live screen all use it."""

import posixpath
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from fieldterm.blobs import blob_file
from fieldterm.chatlog.addresses import chat_id, short_id
from fieldterm.chatlog.json_values import to_json
from fieldterm.chatlog.model import (
    Block,
    Cancelled,
    ChatInfo,
    Image,
    Kind,
    Node,
    RequestSummary,
    Usage,
)
from fieldterm.chatlog.sources.own import records
from fieldterm.chatlog.sources.own.diffs import Diff
from fieldterm.chatlog.sources.shared.chat_names import project_of
from fieldterm.chatlog.sources.shared.coerce import as_amount, as_count, as_time
from fieldterm.chatlog.sources.work.details import (
    FileDiff,
    add_commits,
    record_diffs,
    record_exit_status,
)
from fieldterm.chatlog.tool_text import RESULT_MARK, call_block, has_result

SOURCE = "fieldterm"
COMMAND_TOOLS = ("bash", "bash_job", "repo.run")
_ENDING_NOTES: dict[records.Ending, str] = {
    "interrupted": "Interrupted: the engine stopped during this turn.",
    "stopped": "Stopped.",
}
_SUMMARY_NOTES: dict[records.SummaryKind, str] = {
    "compaction": "Compacted: the model is sent this summary in place of the older messages.",
    "detour": "The detour is over: the model is sent this report in its place.",
    "branch": "The model is sent this summary of another branch.",
}


@dataclass(slots=True)
class LogEntry:
    """A node, with the lines that it was built from."""

    step: records.Step
    node: Node
    branch: int
    """The index of its branch in `LogTree.tips`."""
    replied: records.Replied | None = None
    results: dict[str, records.Result] = field(default_factory=dict)
    states: records.States = field(default_factory=dict)
    states_before: records.States = field(default_factory=dict)
    end: records.End | None = None
    calls: dict[str, Block] = field(default_factory=dict)
    """The block of each tool call, by the call's id."""
    follows_archive_text: bool = False
    attachments: tuple[records.Attachment, ...] = ()
    child_edits: tuple[int, ...] = ()
    """The history numbers of the edits by the sub-agents that were set to work here."""

    @property
    def from_archive(self) -> bool:
        """Whether the node's own text, or its calls' arguments, may quote the archive."""
        step = self.step
        if isinstance(step, records.Reply):
            return self.follows_archive_text if step.from_archive is None else step.from_archive
        if isinstance(step, (records.Request, records.Summary)):
            return step.from_archive
        if isinstance(step, (records.Steer, records.Wake)) and step.mail:
            return step.mail.from_archive
        return isinstance(step, records.Seed)

    @property
    def holds_archive_text(self) -> bool:
        for result in self.results.values():
            if result.from_archive:
                return True
        return self.from_archive


class FileWrite(NamedTuple):
    time: float
    node: str | None
    """The reply whose call wrote the file, or None if the person restored it."""
    repo: str
    edit: records.FileEdit


class LogTree:
    """A chat's tree and its current state, built by applying the log's lines in order."""

    def __init__(self, document: Path) -> None:
        self._document = document
        self.header: records.Header | None = None
        self.entries: dict[str, LogEntry] = {}
        self.head: str | None = None
        self.tips: list[str] = []
        """The last node of each branch, in the order that they began."""
        self.waiting: list[str] = []
        """The messages that were typed during a turn and have not been delivered."""
        self.awaited: records.Await | None = None
        self.open_turn = ""
        """The id of the request whose turn has not ended, or ""."""
        self.rewound_from: str | None = None
        """Where the head was before the latest run of rewinds, if nothing has been said since."""
        self.last_rewound_from: str | None = None
        """The same, but it lasts until the head is moved to another branch."""
        self.left_from: str | None = None
        """Where the head was before it was last moved."""
        self.has_summaries = False
        self.latest_states: records.States = {}
        """Each state as the conversation last left it."""
        self.earliest_states: records.States = {}
        """Each state as it was first saved."""
        self.kept: list[tuple[str, str]] = []
        """The key and digest of each state that was found changed from outside."""
        self.repo = ""
        """The root of the checkout in which the chat last called a tool."""
        self.file_writes: list[FileWrite] = []
        """The writes of all the branches, in order."""
        self.children: dict[str, records.Child] = {}
        """The latest record of each sub-agent, by its id."""
        self.has_attachments = False
        self._next_attachments: list[records.Attachment] = []
        self.call_ids: set[str] = set()
        self.mail_ids: set[str] = set()
        """The messages that any branch has been given."""
        self.updated = 0.0
        self._last_path: list[LogEntry] = []

    def info(self) -> ChatInfo:
        header = self.header or records.Header(records.VERSION, "", "", 0.0)
        return ChatInfo(
            id=chat_id(SOURCE, header.id),
            source=SOURCE,
            source_id=header.id,
            name=f"{header.project}/{header.id[:8]}",
            title=header.title,
            parent=header.parent,
            project=project_of(self.repo, header.project),
            folder=self.repo,
            head=self.head,
            created=as_time(header.time),
            updated=as_time(self.updated),
        )

    def nodes(self) -> list[Node]:
        return [entry.node for entry in self.entries.values()]

    def path_to(self, node: str | None) -> list[LogEntry]:
        """Return the entries from the root to a node. It is quick for one below the last asked."""
        last_node = self._last_path[-1].step.id if self._last_path else None
        new_entries = []
        while node is not None and node != last_node:
            entry = self.entries[node]
            new_entries.append(entry)
            node = entry.node.parent
        start = [] if node is None else self._last_path
        self._last_path = start + new_entries[::-1]
        return list(self._last_path)

    def requests(self, tip: str | None) -> list[records.Request]:
        return [
            entry.step for entry in self.path_to(tip) if isinstance(entry.step, records.Request)
        ]

    def latest_summary(self, tip: str | None) -> records.Summary | None:
        steps = (entry.step for entry in reversed(self.path_to(tip)))
        return next((step for step in steps if isinstance(step, records.Summary)), None)

    @property
    def choices(self) -> list[str]:
        """The answers on offer, if the branch ends with a question."""
        end = self.entries[self.head].end if self.head else None
        return end.choices if end else []

    def apply(self, line: records.Record) -> None:
        """Apply the next line. One about a node whose own line was lost to damage is ignored."""
        if isinstance(line, records.Header):
            self.header = self.header or line
        elif isinstance(line, records.Step):
            self._add_step(line)
        elif isinstance(line, records.Waiting):
            self.waiting.append(line.text)
        elif isinstance(line, records.Attached):
            self.has_attachments = True
            self._next_attachments += line.files
        elif isinstance(line, records.Await):
            self.awaited = line if line.jobs else None
        elif isinstance(line, records.Head):
            if line.node is None or line.node in self.entries:
                self._move_head(line)
        elif isinstance(line, records.FilesRestored):
            self.file_writes += [FileWrite(line.time, None, line.repo, edit) for edit in line.files]
        elif entry := self.entries.get(line.node):
            self._update_entry(entry, line)

    def closing_records(
        self, ending: records.Ending, choices: list[str] | None = None
    ) -> list[records.Record]:
        """Return the lines that end the open turn. Their ids are the same whoever asks."""
        if not (self.open_turn and self.head):
            return []
        lines: list[records.Record] = []
        message = (
            f"This call has no result: the turn was {ending}. It may have done part of its work."
        )
        error = msgspec.json.encode({"error": True, "message": message}).decode()
        cancelled: Cancelled = "stopped" if ending == "stopped" else ""
        for entry in self.path_to(self.head):
            for call in entry.calls:
                if call not in entry.results:
                    result = records.Result(entry.node.id, call, False, error, cancelled=cancelled)
                    lines.append(result)
        last = self.head
        if self.waiting and ending not in ("done", "asked", "awaiting"):
            node = short_id(f"{self.open_turn}:waiting")
            lines.append(records.Steer(node, last, self.updated, "\n\n".join(self.waiting)))
            last = node
        if note := _ENDING_NOTES.get(ending):
            node = short_id(f"{self.open_turn}:ending")
            if ending == "stopped":  # The person chose this, so it is no failure.
                lines.append(records.Note(node, last, self.updated, "status", note))
            else:
                lines.append(records.Note(node, last, self.updated, "failure", note))
            last = node
        return [*lines, records.End(last, ending, choices or [])]

    def _move_head(self, line: records.Head) -> None:
        if line.node != self.head:
            self.left_from = self.head
            self.awaited = None
            self.last_rewound_from = None
        if line.rewound:
            self.rewound_from = self.last_rewound_from = self.rewound_from or self.head
        else:
            self.rewound_from = None
        self.head = line.node
        self.updated = line.time
        self.latest_states |= line.states
        self.kept += [item for item in line.kept.items() if item not in self.kept]

    def _add_step(self, step: records.Step) -> None:
        if step.id in self.entries:
            return
        parent = step.parent
        if parent is not None and parent not in self.entries:
            parent = self.head  # The parent's line was lost to damage.
        node = Node(step.id, parent, [], as_time(step.time))
        if isinstance(step, records.Request):
            node.blocks.append(Block("user", step.text))
            if step.waited:
                self.waiting = []
        elif isinstance(step, records.Steer | records.Wake) and step.about_jobs:
            node.blocks.append(Block("context", step.text))
        elif isinstance(step, records.Steer | records.Wake) and step.mail:
            node.blocks.append(Block("context", step.text))
            self.mail_ids.add(step.mail.id)
        elif isinstance(step, records.Steer):
            node.blocks.append(Block("context" if step.skill else "queued", step.text))
            if not step.skill:
                self.waiting = []
        elif isinstance(step, records.Seed | records.Wake):
            node.blocks.append(Block("context", step.text))
            self.awaited = None
        elif isinstance(step, records.Reminder):
            node.blocks.append(Block("context", step.text))
        elif isinstance(step, records.Note):
            node.blocks.append(Block(step.kind, step.text))
            node.label = step.fork
        elif isinstance(step, records.Reply):
            node.model = step.model
        elif isinstance(step, records.Summary):
            node.blocks += _summary_blocks(step)
            self.has_summaries = True

        above = self.entries[parent] if parent else None
        if above and self.tips[above.branch] == parent and not node.label:
            branch = above.branch
            self.tips[branch] = step.id
        else:
            branch = len(self.tips)
            self.tips.append(step.id)
        entry = self.entries[step.id] = LogEntry(step, node, branch)
        if self._next_attachments and node.blocks and node.blocks[0].kind in ("user", "queued"):
            self._attach_files(entry)
        if above:
            entry.follows_archive_text = above.follows_archive_text or above.holds_archive_text
        if parent != self.head:
            self.last_rewound_from = None
        self.head = step.id
        self.updated = step.time
        self.rewound_from = None
        if isinstance(step, records.Request | records.Wake):
            self.open_turn = step.id

    def _attach_files(self, entry: LogEntry) -> None:
        files, self._next_attachments = self._next_attachments, []
        entry.attachments = tuple(files)
        block = Block("status", records.Attached(files).description)
        pictures = [file for file in files if file.is_picture]
        block.images = tuple(self._output_image(file.blob, file.name) for file in pictures)
        entry.node.blocks.append(block)

    def _update_entry(self, entry: LogEntry, line: records.Record) -> None:
        blocks = entry.node.blocks
        if isinstance(line, records.Words):
            kind: Kind = "thinking" if line.thinking else "reply"
            if blocks and blocks[-1].kind == kind:
                blocks[-1].body += line.text
            else:
                blocks.append(Block(kind, line.text))
        elif isinstance(line, records.Replied):
            entry.replied = line
            entry.node.usage = _within_limits(line.usage) if line.usage else None
            for call in line.calls:
                block = call_block(call.tool, call.family, _decode_or_keep(call.arguments))
                blocks.append(block)
                entry.calls[call.id] = block
                self.call_ids.add(call.id)
        elif isinstance(line, records.Nested | records.Result) and line.call in entry.calls:
            block = entry.calls[line.call]
            _add_to_call(block, line)
            if isinstance(line, records.Result):
                entry.results[line.call] = line
                self.repo = line.repo or self.repo
                self.file_writes += [
                    FileWrite(entry.step.time, line.node, line.repo, edit) for edit in line.files
                ]
                images = [self._output_image(shown.blob, shown.caption) for shown in line.shown]
                images += [self._output_image(blob, "output") for blob in line.images]
                block.images = tuple(images)
        elif isinstance(line, records.Child):
            if line.id not in self.children:
                self._link_call(entry, line)
            self.children[line.id] = line
        elif isinstance(line, records.ChildEdits):
            entry.child_edits += tuple(line.edits)
            self.file_writes += [
                FileWrite(entry.step.time, line.node, line.repo, edit) for edit in line.files
            ]
        elif isinstance(line, records.Saved):
            entry.states |= line.states
            if line.before:
                entry.states_before |= line.states
            self.latest_states |= line.states
            self.earliest_states = line.states | self.earliest_states
        elif isinstance(line, records.End):
            entry.end = line
            self.open_turn = ""

    def _link_call(self, entry: LogEntry, child: records.Child) -> None:
        """Point the running call at its first child. Notes may have been added below the call."""
        while not entry.calls and isinstance(entry.step, records.Note) and entry.node.parent:
            entry = self.entries[entry.node.parent]
        running = (block for call, block in entry.calls.items() if call not in entry.results)
        if (block := next(running, None)) and block.tool:
            block.tool.child = block.tool.child or child.chat

    def _output_image(self, blob: str, caption: str) -> Image:
        path = blob_file(self._document, blob)
        return Image(caption=caption, file=str(path) if path else "")


def _summary_blocks(summary: records.Summary) -> list[Block]:
    sections = [
        "\n".join([f"**{section}**", *(f"- {point.text}" for point in points)])
        for section, points in groupby(summary.points, lambda point: point.section)
    ]
    return [Block("status", _SUMMARY_NOTES[summary.kind]), Block("summary", "\n\n".join(sections))]


def _add_to_call(block: Block, line: records.Nested | records.Result) -> None:
    assert block.tool is not None
    tool = block.tool
    block.body += "\n" if has_result(block) else RESULT_MARK
    if isinstance(line, records.Nested):
        block.body += line.text
        if line.made:
            tool.calls += (line.made,)
    else:
        fields = _decode_or_keep(line.text)
        if not isinstance(fields, dict):
            block.body += line.text
        elif line.repo and tool.name in COMMAND_TOOLS:
            block.body += _format_command_result(fields)
            record_exit_status(tool, fields.get("exit_code"))
        else:
            block.body += _format_fields(fields)
        tool.failed = not line.ok
        tool.ms = as_count(line.ms)
        tool.started = as_time(line.started)
        tool.changed = line.changed
        tool.cancelled = line.cancelled
        if line.diffs:
            record_diffs(tool, [_file_diff(diff, line.repo) for diff in line.diffs])
        if line.commits:
            add_commits(tool, line.commits)


def _file_diff(diff: Diff, repo: str) -> FileDiff:
    """A file's path is made absolute, since one chat may work in several checkouts."""
    edit = diff.as_edit()
    path = edit.path if edit.is_box else posixpath.join(repo, edit.path)
    return FileDiff(edit.hunks, edit.action, path, edit.is_box)


def _within_limits(usage: Usage) -> Usage:
    """Drop any amount that the archive could not store, since anyone may have written the log."""
    return Usage(
        usage.key,
        as_count(usage.input),
        as_count(usage.output),
        as_count(usage.cache_read),
        as_count(usage.cache_write),
        as_amount(usage.cost),
        request=_summary_within_limits(usage.request) if usage.request else None,
    )


def _summary_within_limits(summary: RequestSummary) -> RequestSummary:
    return RequestSummary(as_count(summary.messages), as_count(summary.tools), as_count(summary.ms))


def _decode_or_keep(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return text


def _format_command_result(fields: dict[str, Any]) -> str:
    """Show a command's output as it was printed, and below it what else the result says."""
    streams = ("output", "stderr")
    shown_in_heading = ("success", "exit_code", "seconds")
    parts = [str(fields[name]).rstrip("\n") for name in streams if fields.get(name)]
    others = {key: value for key, value in fields.items() if key not in streams + shown_in_heading}
    return "\n".join([*parts, _format_fields(others)]).rstrip("\n")


def _format_fields(fields: dict[str, Any]) -> str:
    """Show a JSON result as `key: value` lines, with strings unescaped so they can be searched."""
    return "\n".join(
        f"{key}: {value if isinstance(value, str) else to_json(value)}"
        for key, value in fields.items()
    )
