"""Reading an event log, which holds a session and all of its sub-agents."""

import posixpath
from collections.abc import Iterator

import msgspec
import yaml
from msgspec import Struct

from fieldterm.chatlog.addresses import chat_id, short_id
from fieldterm.chatlog.model import ChatInfo, Node
from fieldterm.chatlog.sources.copilot_cli.events import DECODER, RECORD_START, Data, Event
from fieldterm.chatlog.sources.copilot_cli.thread import Thread
from fieldterm.chatlog.sources.copilot_cli.tokens import Tokens
from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.chat_names import project_of, short_name
from fieldterm.chatlog.sources.shared.coerce import as_count, as_dict, as_text, parse_time
from fieldterm.chatlog.sources.shared.input_files import InputFile
from fieldterm.chatlog.sources.shared.json_lines import BATCHES_PER_PART, JsonLines
from fieldterm.chatlog.sources.shared.saved_state import load_state, save_state
from fieldterm.text import clean_text
from fieldterm.yaml_text import parse_yaml

_MAIN = ""
_SESSION_EVENTS = ("session.start", "session.resume", "session.context_changed")
_HIDDEN_GROUPS = ("permission.", "hook.", "subagent.", "external_tool.", "user_input.")
_HIDDEN_EVENTS = {
    "system.message", "assistant.turn_start", "assistant.turn_end", "assistant.intent",
    "assistant.usage", "session.auto_mode_resolved", "session.mode_changed", "session.idle",
    "session.permissions_changed", "session.usage_checkpoint", "session.compaction_start",
    "session.truncation", "session.plan_changed", "session.workspace_file_changed",
    "tool.execution_progress", "tool.execution_partial_result",
}  # fmt: skip


def session_title(reading: Reading) -> str:
    """Return the title in the `workspace.yaml` beside a log, or ""."""
    if reading.path.name != "events.jsonl":
        return ""
    path = reading.path.with_name("workspace.yaml")
    reading.companions.append(path)
    if not path.is_file():
        return ""
    data = InputFile.from_path(path).read(reading.skipped.append)
    try:
        fields = as_dict(parse_yaml(data))
    except yaml.YAMLError:
        reading.skipped.append(f"{path.name}: not valid YAML")
        return ""
    return clean_text(as_text(fields.get("name") or fields.get("summary")))


def read_log(reading: Reading, source: str, title: str = "", folder: str = "") -> Iterator[Part]:
    """Yield the log's chats. `title` and `folder` are what other files say of the session."""
    log = load_state(reading, Log) or Log(source, _session_in_path(reading), folder)
    lines = JsonLines(reading, DECODER, log.lines_read, record_start=RECORD_START)
    changed = {_MAIN}
    for number, events in enumerate(lines.batches()):
        if number > 0 and number % BATCHES_PER_PART == 0:
            yield from log.parts(changed, title, more=True)
        for event in events:
            changed.add(log.add(event, reading))
    yield from log.parts(changed, title, more=False)
    log.lines_read = lines.lines_read
    save_state(reading, log)


def _session_in_path(reading: Reading) -> str:
    return reading.path.parent.name if reading.path.stem == "events" else reading.path.stem


class Log(Struct):
    """All of this is saved between passes, so that a log that grows is read only once."""

    source: str
    session: str
    folder: str = ""
    lines_read: int = 0
    has_started: bool = False
    git_branches: list[str] = []
    git_remotes: list[str] = []
    git_commits: list[str] = []
    seen: set[str] = set()
    threads: dict[str, Thread] = msgspec.field(default_factory=lambda: {_MAIN: Thread()})
    """The main thread, and each sub-agent's by the id of the call that started it."""
    call_of_agent: dict[str, str] = {}
    tokens: Tokens = msgspec.field(default_factory=Tokens)

    def parts(self, agents: set[str], title: str, more: bool) -> Iterator[Part]:
        for agent, thread in self.threads.items():
            if agent in agents and thread.tip:
                nodes = thread.nodes.take(include_open=not more)
                yield Part(self._info(agent, title), nodes, more)

    def _info(self, agent: str, title: str) -> ChatInfo:
        thread = self.threads[agent]
        project = project_of(self.folder, self.source)
        info = ChatInfo(
            id=self._chat_id(agent),
            source=self.source,
            source_id=self.session,
            name=f"{project}/{short_name(self.session)}",
            title=title or thread.title,
            project=project,
            folder=self.folder,
            head=thread.tip,
            updated=thread.updated,
            git_branches=tuple(self.git_branches),
            git_remotes=tuple(self.git_remotes),
            git_commits=tuple(self.git_commits),
        )
        if agent:
            info.source_id = agent
            info.name = f"{project}/agent-{info.id[:8]}"
            info.title = thread.title
            info.parent = self._chat_id(_MAIN)
        return info

    def _chat_id(self, agent: str) -> str:
        return chat_id(self.source, f"{self.session}:{agent}" if agent else self.session)

    def add(self, event: Event, reading: Reading) -> str:
        """Add an event to its thread, and return that thread's key."""
        data = event.data or Data()
        agent = as_text(event.agent_id) or as_text(data.parent_tool_call_id)
        if event.type == "subagent.started" and agent:
            self.call_of_agent[agent] = as_text(data.tool_call_id) or agent
        if event.type in _HIDDEN_EVENTS or event.type.startswith(_HIDDEN_GROUPS):
            return _MAIN
        key = as_text(event.id) or f"{event.type}:{event.timestamp}:{data.tool_call_id}"
        if short_id(key) in self.seen:
            return _MAIN
        self.seen.add(short_id(key))
        agent = self.call_of_agent.get(agent, agent)
        if agent not in self.threads:
            self.threads[agent] = self._start_sub_agent(agent)
        thread, time = self.threads[agent], parse_time(event.timestamp)
        if event.type in _SESSION_EVENTS:
            self._note_session(event.type, data)
        elif event.type == "session.shutdown":
            for model, usage in self.tokens.of_shutdown(key, data.model_metrics):
                node = thread.append(usage.key, [], time)
                node.model, node.usage = model, usage
        else:
            self._add_to_thread(thread, event.type, key, data, time, reading)
            thread.updated = max(thread.updated, time)
        return agent

    def _add_to_thread(
        self, thread: Thread, event_type: str, key: str, data: Data, time: float, reading: Reading
    ) -> None:
        match event_type:
            case "user.message":
                thread.add_request(key, data, time, reading)
            case "assistant.message":
                node = thread.add_reply(key, data, time)
                node.usage = self.tokens.of_reply(key, node.model, as_count(data.output_tokens))
                self.folder = self.folder or _folder_of_first_edit(node)
            case "assistant.reasoning":
                thread.add_text(key, "thinking", data.content, time)
            case "tool.user_requested":
                thread.add_person_command(key, data, time)
            case "tool.execution_start":
                thread.start_call(key, data, time)
            case "tool.execution_complete":
                thread.finish_call(key, data, time, reading)
            case "session.compaction_complete":
                thread.add_text(key, "summary", data.summary_content, time)
            case "session.task_complete":
                thread.add_text(key, "reply", data.summary, time)
            case "system.notification" | "skill.invoked":
                thread.add_text(key, "context", data.content, time)
            case "session.info" | "session.warning":
                thread.add_text(key, "status", data.message, time)
            case "session.error":
                thread.add_text(key, "failure", data.message, time)
            case "abort":
                thread.add_text(key, "status", "The turn was aborted.", time)
            case "session.title_changed":
                thread.title = as_text(data.title)
            case "session.model_change":
                thread.model = _named_model(data.new_model)
            case _:
                reading.unknown[f"event {event_type}"] += 1

    def _start_sub_agent(self, call_id: str) -> Thread:
        """Make a sub-agent's thread, and link the call that started it to its chat."""
        for thread in self.threads.values():
            if (call := thread.nodes.find_call(call_id)) and call.tool:
                call.tool.child = self._chat_id(call_id)
                return Thread(is_sub_agent=True, title=call.tool.gist)
        return Thread(is_sub_agent=True)

    def _note_session(self, event_type: str, data: Data) -> None:
        context = as_dict(data.context) or {"cwd": data.cwd, "branch": data.branch}
        if event_type == "session.start" and not self.has_started:
            self.has_started = True
            self.session = as_text(data.session_id) or self.session
        self.folder = self.folder or as_text(context.get("cwd"))
        main = self.threads[_MAIN]
        main.model = _named_model(data.selected_model) or main.model
        _add_once(self.git_branches, as_text(context.get("branch")))
        _add_once(self.git_commits, as_text(context.get("headCommit")))
        if repository := as_text(context.get("repository")):
            host = as_text(context.get("repositoryHost")) or "github.com"
            _add_once(self.git_remotes, f"https://{host}/{repository}")


def _folder_of_first_edit(node: Node) -> str:
    """VS Code's transcripts name no folder. This is enough for the archive to find the checkout."""
    paths = [path for block in node.blocks if block.tool for path in block.tool.changed]
    return next((posixpath.dirname(path) for path in paths if posixpath.isabs(path)), "")


def _named_model(choice: object) -> str:
    return "" if choice == "auto" else as_text(choice)


def _add_once(values: list[str], value: str) -> None:
    if value and value not in values:
        values.append(value)
