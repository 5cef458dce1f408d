"""Each trajectory, and each one embedded in it, as a chat with a single branch."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from fieldterm.chatlog.addresses import chat_id, short_id
from fieldterm.chatlog.model import Block, ChatInfo, Node, Usage
from fieldterm.chatlog.sources.atif.document import (
    SOURCE,
    Trajectory,
    load_trajectories,
    trajectory_key,
)
from fieldterm.chatlog.sources.atif.linked_files import LinkedFiles
from fieldterm.chatlog.sources.atif.steps import (
    ABSENT_SUB_AGENT,
    SPEAKERS,
    BlockBuilder,
    speaker_of,
)
from fieldterm.chatlog.sources.atif.usage import usage_of
from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.coerce import as_count, as_dict, as_list, as_text, parse_time
from fieldterm.chatlog.sources.shared.user_answers import make_answer_node
from fieldterm.chatlog.text import one_line

Step = dict[str, Any]


def read_trajectories(reading: Reading) -> Iterator[Part]:
    linked_files = LinkedFiles(reading)
    file_parent_key = linked_files.parent_key()
    top_level = load_trajectories(reading.path, reading.skipped.append)
    keys = _make_unique([trajectory_key(trajectory) for trajectory in top_level])
    queue = [
        (trajectory, key, file_parent_key) for trajectory, key in zip(top_level, keys, strict=True)
    ]
    for trajectory, key, parent_key in queue:
        embedded = list(map(as_dict, as_list(trajectory.get("subagent_trajectories"))))
        child_keys = _make_unique([short_id(key + trajectory_key(child)) for child in embedded])
        children = list(zip(embedded, child_keys, strict=True))
        queue += [(child, child_key, key) for child, child_key in children]
        reader = _TrajectoryReader(trajectory, key, children, linked_files, reading)
        if nodes := reader.nodes(is_sub_agent=bool(parent_key)):
            yield Part(reader.info(nodes, parent_key), nodes)
        else:
            reading.skipped.append(f"trajectory {reader.source_id[:60]}: it has no steps to show")
    if not (top_level or reading.skipped):
        reading.skipped.append("it holds no trajectory")


def _make_unique(keys: list[str]) -> list[str]:
    """Add a number to each key that repeats an earlier one."""
    seen: Counter[str] = Counter()
    unique = []
    for key in keys:
        unique.append(f"{key}-{seen[key]}" if seen[key] else key)
        seen[key] += 1
    return unique


def _without_replays(steps: list[tuple[str, Step]]) -> Iterator[tuple[str, Step]]:
    """Drop the copy of the prompt that some producers write again before each model call.

    Such a copy follows a reply, and repeats the earlier prompt from its system step on.
    """
    prompt: list[tuple[str, object]] = []
    replayed: int | None = None  # How many of the prompt's steps the copy has repeated so far.
    for name, step in steps:
        speaker_and_message = speaker_of(step), step.get("message")
        if SPEAKERS.get(speaker_and_message[0]) == "reply":
            replayed = 0 if prompt and prompt[0][0] == "system" else None
        elif (
            replayed is not None
            and prompt[replayed : replayed + 1] == [speaker_and_message]
            and not step.get("observation")
        ):
            replayed += 1
            continue
        else:
            prompt.append(speaker_and_message)
            replayed = None
        yield name, step


class _TrajectoryReader:
    """Builds the chat of one trajectory. `children` are the embedded ones, with their keys."""

    def __init__(
        self,
        trajectory: Trajectory,
        key: str,
        children: list[tuple[Trajectory, str]],
        linked_files: LinkedFiles,
        reading: Reading,
    ) -> None:
        self._trajectory = trajectory
        self._key = key
        self._children = children
        self._linked_files = linked_files
        self._reading = reading
        self._agent = as_dict(trajectory.get("agent"))
        self._session = as_text(trajectory.get("session_id"))
        self.source_id = as_text(trajectory.get("trajectory_id")) or self._session or key
        raw_steps = as_list(trajectory.get("steps"))
        reading.skipped += [
            f"step {number} is not an object"
            for number, step in enumerate(raw_steps, 1)
            if not isinstance(step, dict)
        ]
        self._steps: list[Step] = list(map(as_dict, raw_steps))
        self._copied_steps = [step for step in self._steps if step.get("is_copied_context") is True]

    def nodes(self, is_sub_agent: bool) -> list[Node]:
        builder = BlockBuilder(
            self._linked_files, self._reading.unknown, self._find_child, is_sub_agent
        )
        user_steps = [step for step in self._steps if speaker_of(step) == "user"]
        requests = {as_text(step.get("message")).strip() for step in user_steps}
        nodes: list[Node] = []
        for name, step in _without_replays(self._named_steps()):
            node = self._node(name, builder.blocks(step), nodes)
            # The notice is replaced by a link if the sub-agent's trajectory is written later.
            node.provisional = any(block.body.startswith(ABSENT_SUB_AGENT) for block in node.blocks)
            node.time = parse_time(step.get("timestamp"))
            if SPEAKERS.get(speaker_of(step)) == "reply":
                node.model = as_text(step.get("model_name") or self._agent.get("model_name"))
            if step.get("is_copied_context") is not True:
                node.usage = self._usage(node, as_dict(step.get("metrics")))
            if node.blocks or node.usage:
                nodes.append(node)
            # Some producers, fieldterm among them, also write an answer as a user step.
            if (answer := make_answer_node(node)) and answer.blocks[0].body not in requests:
                nodes.append(answer)
        # Totals can include earlier files and sub-agents, so they are only a last resort.
        if nodes and not (
            self._copied_steps or self._children or any(node.usage for node in nodes)
        ):
            last = next((node for node in reversed(nodes) if node.model), nodes[-1])
            last.usage = usage_of(as_dict(self._trajectory.get("final_metrics")), "", "total_")
        if nodes and (continuation := as_text(self._trajectory.get("continued_trajectory_ref"))):
            note = Block("status", f"The run continues in {continuation}.")
            nodes.append(self._node("continued", [note], nodes))
        return nodes

    def _named_steps(self) -> list[tuple[str, Step]]:
        """Return each step with a unique name, made from its id or else from its position."""
        names = []
        for number, step in enumerate(self._steps, 1):
            step_id = step.get("step_id") or number
            names.append(as_text(step_id) or str(as_count(step_id) or step_id))
        named = zip(_make_unique(names), self._steps, strict=True)
        return [(name, step) for name, step in named if step]

    def _node(self, name: str, blocks: list[Block], before: list[Node]) -> Node:
        return Node(short_id(f"{self._key}:{name}"), before[-1].id if before else None, blocks)

    @staticmethod
    def _usage(node: Node, metrics: dict[str, Any]) -> Usage | None:
        # Without a time, equal steps may be two trials of one task, so they get no shared key.
        return usage_of(metrics, short_id(f"{node.id}:{node.time}") if node.time else "")

    def _find_child(self, reference: dict[str, Any]) -> str:
        if trajectory_id := reference.get("trajectory_id"):
            for child, key in self._children:
                if child.get("trajectory_id") == trajectory_id:
                    return chat_id(SOURCE, key)
        key = self._linked_files.key_of_file(as_text(reference.get("trajectory_path")))
        return chat_id(SOURCE, key) if key else ""

    def _title(self, is_sub_agent: bool) -> str:
        """Title a continuation or a sub-agent, which has no request of its own to be named by."""
        if original_request := _first_user_message(self._copied_steps):
            return f"Continued: {one_line(original_request, 69)}"
        return one_line(_first_user_message(self._steps), 80) if is_sub_agent else ""

    def info(self, nodes: list[Node], parent_key: str) -> ChatInfo:
        project = one_line(as_text(self._agent.get("name")), 60) or SOURCE
        own_id = chat_id(SOURCE, self._key)
        return ChatInfo(
            id=own_id,
            source=SOURCE,
            source_id=self.source_id,
            name=f"{project}/{own_id[:8]}",
            aliases=(self._session,) if self._session and not parent_key else (),
            title=self._title(is_sub_agent=bool(parent_key)),
            project=project,
            parent=chat_id(SOURCE, parent_key) if parent_key else "",
            head=nodes[-1].id,
            id_is_local=True,
        )


def _first_user_message(steps: list[Step]) -> str:
    first = next((step for step in steps if speaker_of(step) == "user"), {})
    return as_text(first.get("message"))
