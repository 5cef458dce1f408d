"""One branch of an excerpt as an ATIF v1.8 trajectory."""

from dataclasses import dataclass, field
from typing import Any

from fieldterm import __version__
from fieldterm.chatlog.export.excerpt import Excerpt, OpenSubAgent
from fieldterm.chatlog.model import Block, Node, Tool, Usage
from fieldterm.chatlog.text import iso_time
from fieldterm.chatlog.tool_text import split_tool_text
from fieldterm.chatlog.views import image_label

Json = dict[str, Any]
_MODEL_KINDS = ("thinking", "reply", "tool")
_TOTALS = ("prompt_tokens", "completion_tokens", "cached_tokens", "cost_usd")
_MAX_SUB_AGENT_DEPTH = 20
MAX_WHOLE_PATHS = 20
"""Later branches start at their fork. If all were whole, an export's size would be quadratic."""


@dataclass
class _Step:
    """The blocks of one ATIF step: a user or system message, or one call of the model."""

    source: str
    node: Node
    blocks: list[Block] = field(default_factory=list)
    response: str = ""
    """The usage key of the model's response, which all the nodes of that response share."""
    usages: dict[str, Usage] = field(default_factory=dict)
    has_call: bool = False


def build_trajectory(
    excerpt: Excerpt,
    end: str,
    open_child: OpenSubAgent,
    unclaimed: tuple[str, ...] = (),
    counted: set[str] | None = None,
    ancestors: tuple[str, ...] = (),
) -> Json | None:
    """Build the trajectory of the branch that leads to `end`, or return None if it is empty.

    `unclaimed` are the sub-agents that no call is known to have started. `counted` collects the
    responses whose tokens are already in this file. `ancestors` are the chats that embed this one.
    """
    info = excerpt.info
    if counted is None:
        counted = set()
    is_whole = excerpt.branches[end].number <= MAX_WHOLE_PATHS
    path = excerpt.path_to(end) if is_whole else excerpt.nodes_added_by(end)
    steps = _group_into_steps(path, counted)
    if not steps:
        return None

    children: dict[str, Json] = {}
    if len(ancestors) < _MAX_SUB_AGENT_DEPTH:
        tools = [block.tool for step in steps for block in step.blocks if block.tool]
        child_ids = [*(tool.child for tool in tools if tool.child), *unclaimed]
        children = _sub_agent_trajectories(child_ids, open_child, counted, (*ancestors, info.id))

    encoded = [
        _encode_step(number, step, excerpt, children) for number, step in enumerate(steps, 1)
    ]
    model = next((step["model_name"] for step in encoded if "model_name" in step), None)
    extra = {key: getattr(info, key) for key in ("id", "name", "title", "project")}
    if not is_whole and (before := excerpt.block_before(path[0])):
        extra["continues_after"] = before.address
    return _non_empty(
        schema_version="ATIF-v1.8",
        session_id=info.id,
        trajectory_id=f"{info.id}-{end}",
        agent=_non_empty(name=info.source, version="unknown", model_name=model),
        steps=encoded,
        subagent_trajectories=list(children.values()),
        final_metrics=_final_metrics(encoded, list(children.values())),
        extra={"fieldterm": {"version": __version__, **extra, "end": end}},
    )


def _sub_agent_trajectories(
    chat_ids: list[str], open_child: OpenSubAgent, counted: set[str], ancestors: tuple[str, ...]
) -> dict[str, Json]:
    trajectories = {}
    for chat_id in dict.fromkeys(chat_ids):
        if chat_id in ancestors:
            continue
        child = open_child(chat_id)
        if child and child.ends:
            trajectory = build_trajectory(child, child.ends[0], open_child, (), counted, ancestors)
            if trajectory:
                trajectories[chat_id] = trajectory
    return trajectories


def _final_metrics(steps: list[Json], children: list[Json]) -> Json:
    totals = {}
    for name in _TOTALS:
        own = sum(step.get("metrics", {}).get(name, 0) for step in steps)
        of_children = sum(child["final_metrics"][f"total_{name}"] for child in children)
        totals[f"total_{name}"] = own + of_children
    return totals | {"total_steps": len(steps)}


def _group_into_steps(path: list[Node], counted: set[str]) -> list[_Step]:
    """Group a branch's blocks into steps, and give each uncounted response's tokens to a step."""
    steps: list[_Step] = []
    step_of_response: dict[str, _Step] = {}
    for node in path:
        usage = node.usage
        response = (usage.key or node.id) if usage else ""
        for block in node.blocks:
            if block.kind not in _MODEL_KINDS:
                steps.append(_Step("user" if block.kind in ("user", "queued") else "system", node))
            elif not (steps and _continues(steps[-1], block, node, response)):
                steps.append(_Step("agent", node, response=response))
            steps[-1].blocks.append(block)
            if block.kind == "tool":
                steps[-1].has_call = True
        if usage and response not in counted:
            if response not in step_of_response:
                step_of_response[response] = _step_for_usage(steps, node, response)
            usages = step_of_response[response].usages
            # The output count of a response that is logged in parts grows with each part.
            if response not in usages or usage.output >= usages[response].output:
                usages[response] = usage
    counted.update(step_of_response)
    return steps


def _step_for_usage(steps: list[_Step], node: Node, response: str) -> _Step:
    """Return the latest agent step at or just before the node, adding one if there is none."""
    for step in reversed(steps[-len(node.blocks) - 1 :]):
        if step.source == "agent":
            step.response = step.response or response
            return step
    steps.append(_Step("agent", node, response=response))
    return steps[-1]


def _continues(step: _Step, block: Block, node: Node, response: str) -> bool:
    """Whether the block is from the step's model call. Text after a tool call is from a new one."""
    if step.source != "agent" or (step.response and response and step.response != response):
        return False
    if step.node is not node and step.response and step.response == response:
        return True
    return block.kind == "tool" or not step.has_call


def _encode_step(number: int, step: _Step, excerpt: Excerpt, children: dict[str, Json]) -> Json:
    addresses = [block.address for block in step.blocks]
    sources = [cited for address in addresses for cited in excerpt.sources.get(address, ())]
    extra = _non_empty(addresses=addresses, sources=sources)
    encoded = _non_empty(step_id=number, timestamp=iso_time(step.node.time), source=step.source)
    if step.source != "agent":
        kind = step.blocks[0].kind
        return encoded | {"message": _text_of_kind(step, kind), "extra": extra | {"kind": kind}}

    calls, results = [], []
    for block in step.blocks:
        if block.tool:
            call, result = _encode_call(block, block.tool, children)
            calls.append(call)
            results.append(result)
    encoded["message"] = _text_of_kind(step, "reply")
    return encoded | _non_empty(
        model_name=step.node.model,
        reasoning_content=_text_of_kind(step, "thinking"),
        tool_calls=calls,
        observation={"results": results} if results else None,
        metrics=_metrics(list(step.usages.values())),
        extra=extra,
    )


def _encode_call(block: Block, tool: Tool, children: dict[str, Json]) -> tuple[Json, Json]:
    """Return a tool block as a call and its result."""
    arguments, output = split_tool_text(block)
    call = {"tool_call_id": block.address, "function_name": tool.name, "arguments": arguments}
    result: Json = {"source_call_id": block.address, "content": _with_image_labels(output, block)}
    if child := children.get(tool.child):
        result["subagent_trajectory_ref"] = [{"trajectory_id": child["trajectory_id"]}]
    nested = [{"tool": inner.name, "failed": inner.failed} for inner in tool.calls]
    if extra := _non_empty(is_error=block.failed, ms=tool.ms, calls=nested):
        result["extra"] = extra
    return call, result


def _text_of_kind(step: _Step, kind: str) -> str:
    blocks = [block for block in step.blocks if block.kind == kind]
    return "\n\n".join(_with_image_labels(block.text, block) for block in blocks)


def _metrics(usages: list[Usage]) -> Json:
    if not usages:
        return {}
    cache_writes = sum(usage.cache_write for usage in usages)
    return {
        "prompt_tokens": cache_writes + sum(usage.input + usage.cache_read for usage in usages),
        "completion_tokens": sum(usage.output for usage in usages),
        "cached_tokens": sum(usage.cache_read for usage in usages),
        **_non_empty(
            cost_usd=sum(usage.cost for usage in usages),
            extra=_non_empty(cache_creation_input_tokens=cache_writes),
        ),
    }


def _with_image_labels(text: str, block: Block) -> str:
    return "\n".join([text, *(f"({image_label(image)})" for image in block.images)])


def _non_empty(**fields: Any) -> Json:
    return {key: value for key, value in fields.items() if value}
