"""One path through an excerpt as an ATIF v1.8 trajectory."""

from dataclasses import dataclass, field
from typing import Any

from fieldterm import __version__
from fieldterm.chatlog.export.excerpt import Excerpt, OpenChild
from fieldterm.chatlog.model import Block, Node, Usage
from fieldterm.chatlog.tool_text import split_tool_text
from fieldterm.chatlog.views import image_label, iso_time

Json = dict[str, Any]
_OF_THE_MODEL = ("thinking", "reply", "tool")
_TOTALS = ("prompt_tokens", "completion_tokens", "cached_tokens", "cost_usd")
_DEEPEST = 20
MAX_WHOLE_PATHS = 20
"""Later paths begin where they fork. Were all whole, the size would grow as its square."""


@dataclass
class _Step:
    source: str
    node: Node
    blocks: list[Block] = field(default_factory=list)
    response: str = ""
    """The key of its usage, by which the nodes of one model call are known."""
    usages: dict[str, Usage] = field(default_factory=dict)
    has_call: bool = False


def build_trajectory(
    excerpt: Excerpt,
    end: str,
    open_child: OpenChild,
    unclaimed: tuple[str, ...] = (),
    counted: set[str] | None = None,
    above: tuple[str, ...] = (),
) -> Json | None:
    """None if the path is empty. `unclaimed` are sub-agents that no call is known to have started.

    `counted` has the responses whose tokens this file already holds.
    """
    info, counted = excerpt.info, set() if counted is None else counted
    is_whole = excerpt.forks[end].number <= MAX_WHOLE_PATHS
    path = excerpt.path_to(end) if is_whole else excerpt.nodes_added_by(end)
    if not (steps := _steps(path, counted)):
        return None
    started = (b.tool.child for step in steps for b in step.blocks if b.tool and b.tool.child)
    children: dict[str, Json] = {}
    for child in dict.fromkeys((*started, *unclaimed)) if len(above) < _DEEPEST else ():
        below = None if child in (*above, info.id) else open_child(child)
        lineage = (*above, info.id)
        if (
            below
            and below.ends
            and (made := build_trajectory(below, below.ends[0], open_child, (), counted, lineage))
        ):
            children[child] = made
    written = [_write(n, step, excerpt, children) for n, step in enumerate(steps, 1)]
    totals = {
        f"total_{name}": sum(step.get("metrics", {}).get(name, 0) for step in written)
        + sum(child["final_metrics"][f"total_{name}"] for child in children.values())
        for name in _TOTALS
    }
    model = next((step["model_name"] for step in written if "model_name" in step), None)
    ours = {key: getattr(info, key) for key in ("id", "name", "title", "project")}
    if not is_whole and (before := excerpt.block_before(path[0])):
        ours["continues_after"] = before.address
    return _without_nothing(
        schema_version="ATIF-v1.8",
        session_id=info.id,
        trajectory_id=f"{info.id}-{end}",
        agent=_without_nothing(name=info.source, version="unknown", model_name=model),
        steps=written,
        subagent_trajectories=list(children.values()),
        final_metrics=totals | {"total_steps": len(written)},
        extra={"fieldterm": {"version": __version__, **ours, "end": end}},
    )


def _steps(path: list[Node], counted: set[str]) -> list[_Step]:
    steps: list[_Step] = []
    holders: dict[str, _Step] = {}
    for node in path:
        response = (node.usage.key or node.id) if node.usage else ""
        for block in node.blocks:
            if block.kind not in _OF_THE_MODEL:
                steps.append(_Step("user" if block.kind in ("user", "queued") else "system", node))
            elif not (steps and _continues(steps[-1], block, node, response)):
                steps.append(_Step("agent", node, response=response))
            steps[-1].blocks.append(block)
            steps[-1].has_call |= block.kind == "tool"
        if (usage := node.usage) and (response in holders or response not in counted):
            if response not in holders:
                of_this_node = (
                    s for s in reversed(steps[-len(node.blocks) - 1 :]) if s.source == "agent"
                )
                if (holder := next(of_this_node, None)) is None:
                    steps.append(holder := _Step("agent", node, response=response))
                holders[response], holder.response = holder, holder.response or response
            usages = holders[response].usages  # A response that is logged in parts grows.
            usages[response] = max(usage, usages.get(response, usage), key=lambda u: u.output)
    counted.update(holders)
    return steps


def _continues(step: _Step, block: Block, node: Node, response: str) -> bool:
    """Whether the block is of the same model call. Words after a result come from a new one."""
    if step.source != "agent" or (step.response and response and step.response != response):
        return False
    if step.node is not node and step.response and step.response == response:
        return True
    return block.kind == "tool" or not step.has_call


def _write(number: int, step: _Step, excerpt: Excerpt, children: dict[str, Json]) -> Json:
    def said(*kinds: str) -> str:
        return "\n\n".join(_with_pictures(b.text, b) for b in step.blocks if b.kind in kinds)

    extra = _without_nothing(
        addresses=[block.address for block in step.blocks],
        sources=[item for b in step.blocks for item in excerpt.sources.get(b.address, ())],
    )
    head = _without_nothing(step_id=number, timestamp=iso_time(step.node.time), source=step.source)
    if step.source != "agent":
        kind = step.blocks[0].kind
        return head | {"message": said(kind), "extra": extra | {"kind": kind}}
    calls, results = [], []
    for block in step.blocks:
        if tool := block.tool:
            arguments, result = split_tool_text(block)
            calls.append(
                {"tool_call_id": block.address, "function_name": tool.name, "arguments": arguments}
            )
            child = children.get(tool.child)
            nested = [{"tool": call.name, "failed": call.failed} for call in tool.calls]
            about = _without_nothing(
                subagent_trajectory_ref=child and [{"trajectory_id": child["trajectory_id"]}],
                extra=_without_nothing(is_error=block.failed, ms=tool.ms, calls=nested),
            )
            results.append(
                {"source_call_id": block.address, "content": _with_pictures(result, block), **about}
            )
    return (
        head
        | {"message": said("reply")}
        | _without_nothing(
            model_name=step.node.model,
            reasoning_content=said("thinking"),
            tool_calls=calls,
            observation=results and {"results": results},
            metrics=_metrics(list(step.usages.values())),
            extra=extra,
        )
    )


def _metrics(usages: list[Usage]) -> Json:
    if not usages:
        return {}
    written = sum(usage.cache_write for usage in usages)
    return {
        "prompt_tokens": written + sum(usage.input + usage.cache_read for usage in usages),
        "completion_tokens": sum(usage.output for usage in usages),
        "cached_tokens": sum(usage.cache_read for usage in usages),
        **_without_nothing(
            cost_usd=sum(usage.cost for usage in usages),
            extra=_without_nothing(cache_creation_input_tokens=written),
        ),
    }


def _with_pictures(text: str, block: Block) -> str:
    return "\n".join([text, *(f"({image_label(image)})" for image in block.images)])


def _without_nothing(**fields: Any) -> Json:
    return {key: value for key, value in fields.items() if value}
