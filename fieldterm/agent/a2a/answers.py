"""Puts a peer's answer together from the events that it sends."""

from collections.abc import Iterable

from a2a.types import Artifact, Part, StreamResponse, Task, TaskState, TaskStatus
from google.protobuf.json_format import MessageToJson

from fieldterm.errors import FieldtermError

MAX_ANSWER_CHARS = 1_000_000
_WORKING = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)


class Answer:
    def __init__(self) -> None:
        self.task_id = ""
        self.context_id = ""
        self.state = TaskState.TASK_STATE_SUBMITTED
        self.message = ""
        """The words that came with the latest status, or the whole of a reply with no task."""
        self._artifacts: dict[str, str] = {}

    @property
    def is_working(self) -> bool:
        return self.state in _WORKING

    @property
    def text(self) -> str:
        texts = dict.fromkeys([*self._artifacts.values(), self.message])
        return "\n\n".join(filter(None, texts))

    def add_event(self, event: StreamResponse) -> None:
        if event.HasField("task"):
            self.set_task(event.task)
        elif event.HasField("status_update"):
            update = event.status_update
            self.task_id, self.context_id = update.task_id, update.context_id
            self._set_status(update.status)
        elif event.HasField("artifact_update"):
            self._add_artifact(event.artifact_update.artifact, event.artifact_update.append)
        elif event.HasField("message"):
            self.context_id = event.message.context_id
            self.message = _text_of(event.message.parts)
            self.state = TaskState.TASK_STATE_COMPLETED
        self._check_size()

    def set_task(self, task: Task) -> None:
        self.task_id, self.context_id = task.id, task.context_id
        self._set_status(task.status)
        for artifact in task.artifacts:
            self._add_artifact(artifact, append=False)
        self._check_size()

    def _set_status(self, status: TaskStatus) -> None:
        self.state = status.state
        self.message = _text_of(status.message.parts)

    def _add_artifact(self, artifact: Artifact, append: bool) -> None:
        earlier = self._artifacts.get(artifact.artifact_id, "") if append else ""
        self._artifacts[artifact.artifact_id] = earlier + _text_of(artifact.parts)

    def _check_size(self) -> None:
        if len(self.message) + sum(map(len, self._artifacts.values())) > MAX_ANSWER_CHARS:
            raise FieldtermError(f"its answer has over {MAX_ANSWER_CHARS:,} characters")


def _text_of(parts: Iterable[Part]) -> str:
    """The chunks of a streamed artifact become its parts, so nothing is put between texts."""
    return "".join(map(_part_text, parts))


def _part_text(part: Part) -> str:
    if part.HasField("text"):
        return part.text
    if part.HasField("data"):
        return f"\n{MessageToJson(part.data, indent=None, ensure_ascii=False)}\n"
    return f"\n[A file, which was not opened: {part.filename or part.url or part.media_type}]\n"
