"""Each trajectory, and each one embedded in it, as a chat with a single branch."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from fieldterm.chatlog.addresses import chat_id, short_id
from fieldterm.chatlog.model import Block, ChatInfo, Node, Usage
from fieldterm.chatlog.sources.atif.document import SOURCE, Trajectory, key_of, load
from fieldterm.chatlog.sources.atif.linked_files import Neighbours
from fieldterm.chatlog.sources.atif.steps import ABSENT_SUB_AGENT, SPEAKERS, BlockMaker, speaker_of
from fieldterm.chatlog.sources.atif.usage import usage_of
from fieldterm.chatlog.sources.reader import Part, Reading
from fieldterm.chatlog.sources.shared.coerce import as_count, as_dict, as_list, as_text, parse_time
from fieldterm.chatlog.sources.shared.user_answers import make_answer_node
from fieldterm.chatlog.text import one_line

Step = dict[str, Any]


def read_trajectories(reading: Reading) -> Iterator[Part]:
    neighbours = Neighbours(reading)
    starter = neighbours.starter_key()
    found = load(reading.path, reading.skipped.append)
    keys = _numbered([key_of(trajectory) for trajectory in found])
    waiting = [(trajectory, key, starter) for trajectory, key in zip(found, keys, strict=True)]
    for trajectory, key, parent in waiting:
        embedded = list(map(as_dict, as_list(trajectory.get("subagent_trajectories"))))
        keys = _numbered([short_id(key + key_of(child)) for child in embedded])
        children = list(zip(embedded, keys, strict=True))
        waiting += [(child, child_key, key) for child, child_key in children]
        run = _Run(trajectory, key, children, neighbours, reading)
        if nodes := run.nodes(is_sub_agent=bool(parent)):
            yield Part(run.info(nodes, parent), nodes)
        else:
            reading.skipped.append(f"trajectory {run.source_id[:60]}: it has no steps to show")
    if not (found or reading.skipped):
        reading.skipped.append("it holds no trajectory")


def _numbered(keys: list[str]) -> list[str]:
    """A key that comes again gets a number."""
    seen: Counter[str] = Counter()
    unique = []
    for key in keys:
        unique.append(f"{key}-{seen[key]}" if seen[key] else key)
        seen[key] += 1
    return unique


def _without_replays(steps: list[tuple[str, Step]]) -> Iterator[tuple[str, Step]]:
    """Some producers write the prompt again before each model call, from its system step on."""
    prompt: list[tuple[str, object]] = []
    replayed: int | None = None
    for name, step in steps:
        said = speaker_of(step), step.get("message")
        if SPEAKERS.get(said[0]) == "reply":
            replayed = 0 if prompt and prompt[0][0] == "system" else None
        elif (
            replayed is not None
            and prompt[replayed : replayed + 1] == [said]
            and not step.get("observation")
        ):
            replayed += 1
            continue
        else:
            prompt.append(said)
            replayed = None
        yield name, step


class _Run:
    def __init__(
        self,
        trajectory: Trajectory,
        key: str,
        children: list[tuple[Trajectory, str]],
        neighbours: Neighbours,
        reading: Reading,
    ) -> None:
        self._trajectory, self._key, self._children = trajectory, key, children
        self._neighbours, self._reading = neighbours, reading
        self._agent = as_dict(trajectory.get("agent"))
        self._session = as_text(trajectory.get("session_id"))
        self.source_id = as_text(trajectory.get("trajectory_id")) or self._session or key
        listed = as_list(trajectory.get("steps"))
        reading.skipped += [
            f"step {number} is not an object"
            for number, step in enumerate(listed, 1)
            if not isinstance(step, dict)
        ]
        self._steps: list[Step] = list(map(as_dict, listed))
        self._copied = [step for step in self._steps if step.get("is_copied_context") is True]

    def nodes(self, is_sub_agent: bool) -> list[Node]:
        maker = BlockMaker(self._neighbours, self._reading.unknown, self._find_child, is_sub_agent)
        ids = (step.get("step_id") or number for number, step in enumerate(self._steps, 1))
        names = _numbered([as_text(given) or str(as_count(given) or given) for given in ids])
        named = [(name, step) for name, step in zip(names, self._steps, strict=True) if step]
        requests = {
            as_text(s.get("message")).strip() for s in self._steps if speaker_of(s) == "user"
        }
        nodes: list[Node] = []
        for name, step in _without_replays(named):
            node = self._node(name, maker.blocks(step), nodes)
            # The notice gives way to a link if the sub-agent's trajectory is written later.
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
        if nodes and not (self._copied or self._children or any(node.usage for node in nodes)):
            last = next((node for node in reversed(nodes) if node.model), nodes[-1])
            last.usage = usage_of(as_dict(self._trajectory.get("final_metrics")), "", "total_")
        if nodes and (sequel := as_text(self._trajectory.get("continued_trajectory_ref"))):
            note = Block("status", f"The run continues in {sequel}.")
            nodes.append(self._node("continued", [note], nodes))
        return nodes

    def _node(self, name: str, blocks: list[Block], before: list[Node]) -> Node:
        return Node(short_id(f"{self._key}:{name}"), before[-1].id if before else None, blocks)

    @staticmethod
    def _usage(node: Node, metrics: dict[str, Any]) -> Usage | None:
        # With no time to tell by, equal steps may be two trials of one task and not copies.
        return usage_of(metrics, short_id(f"{node.id}:{node.time}") if node.time else "")

    def _find_child(self, reference: dict[str, Any]) -> str:
        wanted = reference.get("trajectory_id")
        keys = (key for child, key in self._children if child.get("trajectory_id") == wanted)
        key = next(keys, "") if wanted else ""
        key = key or self._neighbours.key_at(as_text(reference.get("trajectory_path")))
        return key and chat_id(SOURCE, key)

    def info(self, nodes: list[Node], parent_key: str) -> ChatInfo:
        project = one_line(as_text(self._agent.get("name")), 60) or SOURCE
        own_id = chat_id(SOURCE, self._key)
        task = next((step for step in self._copied if speaker_of(step) == "user"), {})
        opening = as_text(task.get("message"))
        title = opening and f"Continued: {one_line(opening, 69)}"
        if parent_key and not title:
            brief = next((step for step in self._steps if speaker_of(step) == "user"), {})
            title = one_line(as_text(brief.get("message")), 80)
        return ChatInfo(
            id=own_id,
            source=SOURCE,
            source_id=self.source_id,
            name=f"{project}/{own_id[:8]}",
            aliases=(self._session,) if self._session and not parent_key else (),
            title=title,
            project=project,
            parent=parent_key and chat_id(SOURCE, parent_key),
            head=nodes[-1].id,
            id_is_local=True,
        )
