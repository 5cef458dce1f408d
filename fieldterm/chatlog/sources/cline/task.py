"""A task of Cline, Roo Code or Kilo Code as a chat, from the records that the person saw."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.model import Block, Image, Kind, Node, Usage
from fieldterm.chatlog.sources.cline.common import (
    Json,
    chat_info,
    id_of_chat,
    read_companion,
    stream_records,
    tool_block,
)
from fieldterm.chatlog.sources.cline.task_results import (
    ModelHistory,
    OpenCall,
    finish_calls,
    results_in,
)
from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.chat_names import UUID
from fieldterm.chatlog.sources.shared.coerce import (
    as_amount,
    as_count,
    as_dict,
    as_list,
    as_text,
    as_time,
)
from fieldterm.chatlog.sources.shared.encoding import open_as_utf8
from fieldterm.chatlog.sources.shared.images import image_from_base64
from fieldterm.chatlog.sources.shared.json_text import decode_or_keep, json_object
from fieldterm.chatlog.sources.shared.node_list import NodeList

_TEXT_KINDS: dict[Kind, str] = {
    "reply": "text completion_result",
    "thinking": "reasoning",
    "summary": "condense new_task",
    "context": "user_feedback_diff subtask_result",
    "failure": "error api_req_failed mistake_limit_reached clineignore_error rooignore_error"
    " condense_context_error command_permission_denied",
    "status": "info auto_approval_max_req_reached mcp_notification",
}
_BLOCK_KINDS = {name: kind for kind, names in _TEXT_KINDS.items() for name in names.split()}
_CALLS = (
    "tool", "command", "use_mcp_server", "browser_action_launch", "browser_action", "use_subagents",
)  # fmt: skip
_OUTPUTS = ("command_output", "mcp_server_response", "codebase_search_result", "diff_error")
_QUESTIONS = ("followup", "plan_mode_respond", "plan_mode_response", "act_mode_respond")
_BOOKKEEPING = (
    "checkpoint_created", "checkpoint_saved", "task_progress", "resume_task",
    "resume_completed_task", "api_req_finished", "api_req_retried", "api_req_retry_delayed",
    "api_req_rate_limit_wait", "api_req_deleted", "deleted_api_reqs", "error_retry",
    "mcp_server_request_started", "shell_integration_warning", "load_mcp_documentation",
    "shell_integration_warning_with_suggestion", "sliding_window_truncation", "hook_status",
    "hook_output_stream", "conditional_rules_applied", "user_edit_todos", "subagent",
)  # fmt: skip
_DISPLAY_FIELDS = (
    "tool", "isOutsideWorkspace", "isProtected", "operationIsLocatedInWorkspace", "diffStats",
    "originalContent",
)  # fmt: skip
_FOLDER = re.compile(r"^# Current (?:Working|Workspace) Directory \((.+)\) Files", re.MULTILINE)
_MODEL = re.compile(r"<model>([^<\n]{1,200})</model>")


def read_task(source: str, reading: Reading) -> Iterator[Part]:
    with reading.path.open("rb") as file:
        records = stream_records(open_as_utf8(file), "ts", reading)
        first = next(records, None)
        if first is None:
            return
        task_id = reading.path.parent.name
        if not (task_id.isdigit() or UUID.fullmatch(task_id)):  # It was copied out of its folder.
            task_id = str(round(as_time(first["ts"]) * 1000))
        task = _Task(source, task_id, reading)
        for record, following in pairwise(chain([first], records, [{}])):
            is_being_written = record.get("partial") is True and not following
            if not (is_being_written and _kind_of(record) not in _BLOCK_KINDS):
                task.add(record)
    for call in task.open_calls:
        call.finish(None)
    folder = task.folder or _folder_in_task_list(task_id, reading)
    yield from task.nodes.as_chat(chat_info(source, task_id, folder, task.parent))


class _Task:
    def __init__(self, source: str, task_id: str, reading: Reading) -> None:
        item = as_dict(read_companion(reading.path.with_name("history_item.json"), reading))
        metadata = as_dict(read_companion(reading.path.with_name("task_metadata.json"), reading))
        self.nodes = NodeList(task_id)
        self.open_calls: list[OpenCall] = []
        self.folder = as_text(item.get("workspace"))
        self.parent = as_text(item.get("parentTaskId"))
        self._children = [as_text(child) for child in as_list(item.get("childIds"))]
        self._model_changes = [as_dict(change) for change in as_list(metadata.get("model_usage"))]
        self._source = source
        self._reading = reading
        self._history = ModelHistory(reading)
        self._model = ""
        self._last_answer = ""

    def add(self, record: Json) -> None:
        kind, text = _kind_of(record), as_text(record.get("text"))
        self._model = as_text(as_dict(record.get("modelInfo")).get("modelId")) or self._model
        is_opening = kind == "task" or (kind == "text" and not self.nodes.nodes)
        if is_opening or kind == "user_feedback":
            self._add_prompt(record, "context" if is_opening and self.parent else "user")
        elif kind == "api_req_started":
            self._add_request(record, json_object(text))
        elif kind in _CALLS:
            self._add_call(record, kind, text)
        elif kind in _OUTPUTS or kind == "browser_action_result":
            self._add_output(record, kind, text)
        elif kind in _QUESTIONS:
            self._add_question(record, text)
        elif kind == "completion_result":
            answer = text.removesuffix("HAS_CHANGES")
            if not (record.get("type") == "ask" and answer == self._last_answer):
                self._add_text(record, "reply", answer)
            self._last_answer = answer
        elif kind == "condense_context":
            summary = as_text(as_dict(record.get("contextCondense")).get("summary"))
            self._add_text(record, "summary", summary)
        elif kind == "subagent_usage":
            self._add_node(record, []).usage = self._usage(record, json_object(text))
        elif kind in _BLOCK_KINDS:
            self._add_text(record, _BLOCK_KINDS[kind], text or as_text(record.get("reasoning")))
        elif kind not in _BOOKKEEPING:
            self._reading.unknown[kind or "record without a kind"] += 1

    def _add_node(self, record: Json, blocks: list[Block], suffix: str = "") -> Node:
        time = as_time(record["ts"])
        is_by_model = all(block.kind in ("reply", "thinking", "tool") for block in blocks)
        key = f"{time}:{_kind_of(record)}{suffix}"
        return self.nodes.add(key, blocks, time, self._model if is_by_model else "")

    def _add_text(self, record: Json, kind: Kind, text: str, suffix: str = "") -> None:
        if text.strip():
            self._add_node(record, [Block(kind, text)], suffix)

    def _add_prompt(self, record: Json, kind: Kind) -> None:
        text, images = as_text(record.get("text")), self._images(record.get("images"))
        blocks = [Block(kind, text, images=images)] if text.strip() or images else []
        if files := "\n".join(map(as_text, as_list(record.get("files")))):
            blocks.append(Block("context", f"Attached files:\n{files}"))
        if blocks:
            self._add_node(record, blocks)
        if self.open_calls:  # These words may be the reason for a refusal.
            self.open_calls[-1].may_not_have_run = True

    def _add_request(self, record: Json, fields: Json) -> None:
        time = as_time(record["ts"])
        request = as_text(fields.get("request"))
        results = results_in(request)
        if not request or (self.open_calls and not results):
            since = self.open_calls[-1].time if self.open_calls else time
            sent, results = self._history.request_after(since)
            request = request or sent
        finish_calls(self.open_calls, results)
        self.open_calls = []

        environment = request.rpartition("<environment_details>")[2]
        if not self.folder and (folder := _FOLDER.search(environment)):
            self.folder = folder[1]
        if model := _MODEL.search(environment):
            self._model = model[1]
        elif "modelInfo" not in record:
            self._model = self._model_at(time) or self._model
        self._add_node(record, []).usage = self._usage(record, fields)
        if fields.get("cancelReason") == "user_cancelled":
            self._add_text(record, "status", "The reply was interrupted.", ":end")
        else:
            self._add_text(record, "failure", as_text(fields.get("streamingFailedMessage")), ":end")

    def _model_at(self, time: float) -> str:
        earlier = [change for change in self._model_changes if as_time(change.get("ts")) <= time]
        return as_text(earlier[-1].get("model_id")) if earlier else ""

    def _usage(self, record: Json, fields: Json) -> Usage | None:
        sent, output, cache_read, cache_write = (
            as_count(fields.get(key))
            for key in ("tokensIn", "tokensOut", "cacheReads", "cacheWrites")
        )
        if not (sent or output or cache_read or cache_write):
            return None
        if self._source != "cline" and sent >= cache_read + cache_write:
            sent -= cache_read + cache_write  # Later versions of the forks store the total.
        key = short_id(f"cline:{as_time(record['ts'])}:{sent}:{output}")
        return Usage(key, sent, output, cache_read, cache_write, as_amount(fields.get("cost")))

    def _add_call(self, record: Json, kind: str, text: str) -> None:
        name, arguments = _name_and_arguments(kind, text)
        if name == "summarizeTask":
            self._add_text(record, "summary", as_text(arguments.get("content")))
            return
        block = tool_block(name, arguments)
        assert block.tool
        if name == "newTask" and self._children:
            block.tool.child = id_of_chat(self._children.pop(0))
        subject = as_text(arguments.get("path") or arguments.get("command"))
        node = self._add_node(record, [block])
        self.open_calls.append(OpenCall(block, node.time, subject, record.get("partial") is True))

    def _add_output(self, record: Json, kind: str, text: str) -> None:
        if not self.open_calls:  # A command may go on after the model has moved on.
            self._add_text(record, "failure" if kind == "diff_error" else "context", text)
            return
        call = self.open_calls[-1]
        assert call.block.tool
        if kind == "browser_action_result":
            fields = json_object(text)
            call.block.images += self._images([fields.get("screenshot")])
            text = as_text(fields.get("logs"))
        if kind == "diff_error":
            call.block.tool.failed = True
        if text:
            call.output.append(text)

    def _add_question(self, record: Json, text: str) -> None:
        fields = json_object(text)
        question = as_text(fields.get("question") or fields.get("response")) if fields else text
        options = [
            as_text(option) or as_text(as_dict(option).get("answer"))
            for option in as_list(fields.get("options") or fields.get("suggest"))
        ]
        listed = "".join(f"\n- {option}" for option in options)
        self._add_text(record, "reply", f"{question}\n{listed}".rstrip())
        self._add_text(record, "user", as_text(fields.get("selected")), ":answer")

    def _images(self, urls: object) -> tuple[Image, ...]:
        images = []
        for url in filter(None, map(as_text, as_list(urls))):
            media_type, _, data = url.removeprefix("data:").partition(";base64,")
            images.append(image_from_base64(data, media_type, self._reading))
        return tuple(images)


def _kind_of(record: Json) -> str:
    return as_text(record.get("ask" if record.get("type") == "ask" else "say"))


def _name_and_arguments(kind: str, text: str) -> tuple[str, Json]:
    if kind == "command":
        return "execute_command", {"command": text.removesuffix("REQ_APP")}
    if kind == "browser_action_launch":
        return "browser_action", {"action": "launch", "url": text}
    fields = json_object(text) or {"input": text}
    if kind == "use_mcp_server":
        tool = as_text(fields.get("toolName")) or "resource"
        arguments = decode_or_keep(as_text(fields.get("arguments") or fields.get("uri")))
        name = f"mcp__{as_text(fields.get('serverName'))}__{tool}"
        return name, as_dict(arguments) or {"input": arguments}
    name = as_text(fields.get("tool")) or kind
    if name == "readFile":
        fields.pop("content", None)  # It is the file's path again.
    return name, {key: value for key, value in fields.items() if key not in _DISPLAY_FIELDS}


def _folder_in_task_list(task_id: str, reading: Reading) -> str:
    path = reading.path.parent.parent.parent / "state" / "taskHistory.json"
    for item in map(as_dict, as_list(read_companion(path, reading))):
        if item.get("id") == task_id:
            # The list changes with every task, and this one has no more to learn from it.
            reading.companions.remove(path)
            return as_text(item.get("cwdOnTaskInitialization"))
    return ""
