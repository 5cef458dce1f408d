"""Turns the lines of a chat's log into the protocol's session updates."""

from pathlib import Path

from acp import schema

from fieldterm.acp.content import Content, code_block, edit_contents, text_content
from fieldterm.chatlog.model import Family
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.tree import COMMAND_TOOLS, LogTree
from fieldterm.chatlog.sources.shared.json_text import json_object
from fieldterm.chatlog.text import one_line
from fieldterm.chatlog.tool_text import gist_of
from fieldterm.engine.remote_chat import is_typed_message

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AvailableCommandsUpdate
    | schema.CurrentModeUpdate
)
_KIND_BY_FAMILY: dict[Family, schema.ToolKind] = {
    "reading": "read",
    "looking": "read",
    "editing": "edit",
    "computing": "execute",
    "builds": "execute",
    "web": "fetch",
    "notes": "think",
}
_TEXT_KEYS = ("message", "output", "text", "content")
"""The fields of a result that a person would rather read than its JSON."""


class Updates:
    def __init__(self, document: Path) -> None:
        self._document = document
        self._progress: dict[str, list[str]] = {}
        """What each call without a result has reported, in the order in which the calls run."""

    @property
    def running_call(self) -> str:
        return next(iter(self._progress), "")

    def of(self, record: r.Record, with_requests: bool) -> list[Update]:
        match record:
            case r.Request() | r.Steer() if is_typed_message(record):
                return (
                    [schema.UserMessageChunk(content=_text(record.text))] if with_requests else []
                )
            case r.Wake(mail=r.Mail() as mail) | r.Steer(mail=r.Mail() as mail):
                return [notice(f"From {mail.name or mail.sender}: {mail.text}")]
            case r.Words(thinking=True):
                return [schema.AgentThoughtChunk(content=_text(record.text))]
            case r.Words() | r.Note(kind="reply"):
                return [message(record.text)]
            case r.Note() if record.text:
                return [notice(record.text)]
            case r.Summary():
                return [notice("Older messages were summarised. /zoom lists the summary's points.")]
            case r.Replied(discarded=True):
                return [notice("That reply broke off, and was discarded.")]
            case r.Replied():
                self._progress = {call.id: [] for call in record.calls}
                return [*map(_announcement, record.calls), *self._start_next_call()]
            case r.Nested() if record.call in self._progress:
                self._progress[record.call].append(record.text)
                progress = text_content(code_block("\n".join(self._progress[record.call])))
                return [schema.ToolCallProgress(tool_call_id=record.call, content=[progress])]
            case r.Result() if record.call in self._progress:
                del self._progress[record.call]
                return [self._outcome(record), *self._start_next_call()]
        return []

    def _start_next_call(self) -> list[Update]:
        if not self.running_call:
            return []
        return [schema.ToolCallProgress(tool_call_id=self.running_call, status="in_progress")]

    def _outcome(self, result: r.Result) -> Update:
        data = json_object(result.text)
        content: list[Content] = edit_contents(result, self._document)
        if not (content and result.ok):
            texts = (data[key] for key in _TEXT_KEYS if isinstance(data.get(key), str))
            content.append(text_content(code_block(next(filter(None, texts), result.text))))
        paths = dict.fromkeys(str(Path(result.repo, edit.path)) for edit in result.files)
        return schema.ToolCallProgress(
            tool_call_id=result.call,
            status="completed" if result.ok else "failed",
            content=content,
            locations=[schema.ToolCallLocation(path=path) for path in paths] or None,
            raw_output=data,
        )


def current_branch(document: Path, lines: list[r.Record]) -> list[r.Record]:
    """Leave out the lines of the turns that were rewound."""
    tree = LogTree(document)
    for line in lines:
        tree.apply(line)
    nodes = {entry.step.id for entry in tree.path_to(tree.head)}
    return [line for line in lines if _node_of(line) in nodes]


def message(markdown: str) -> Update:
    return schema.AgentMessageChunk(content=_text(markdown))


def notice(text: str) -> Update:
    """Return a message from fieldterm itself, set apart from the model's words."""
    return message(f"\n\n{code_block(text)}\n")


def commands_update(commands: dict[str, str]) -> Update:
    available = []
    for name, description in commands.items():
        hint, _, purpose = description.rpartition("  ")
        command = schema.AvailableCommand(name=name.removeprefix("/"), description=purpose)
        if hint:
            command.input = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=hint))
        available.append(command)
    return schema.AvailableCommandsUpdate(available_commands=available)


def _text(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=text)


def _node_of(line: r.Record) -> str:
    if isinstance(line, r.Step):
        return line.id
    return line.node if isinstance(line, r.Words | r.Replied | r.Result) else ""


def _announcement(call: r.ToolCall) -> Update:
    arguments = json_object(call.arguments)
    kind = _KIND_BY_FAMILY.get(call.family, "other")
    if call.tool in COMMAND_TOOLS:
        kind = "execute"
    elif call.tool.endswith(".search"):
        kind = "search"
    title = one_line(f"{call.tool} {gist_of(arguments)}", 200)
    return schema.ToolCallStart(
        tool_call_id=call.id, title=title, kind=kind, status="pending", raw_input=arguments
    )
