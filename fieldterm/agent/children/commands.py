"""`/agents`, with which a person lists, reads, steers and cancels a chat's sub-agents."""

from fieldterm.agent.children.model import ChildInfo
from fieldterm.agent.children.registry import Children
from fieldterm.chatlog.cost import format_dollars
from fieldterm.chatlog.text import format_count
from fieldterm.errors import FieldtermError

_USAGE = "Write /agents, /agents ID, /agents send ID TEXT, or /agents cancel [ID]."


async def agents_command(children: Children, argument: str) -> str:
    match argument.split(maxsplit=2):
        case []:
            return "\n".join(map(_summary, children.list())) or "This chat has no sub-agents."
        case ["cancel"]:
            count = format_count(len(children.working), "sub-agent")
            await children.cancel_all(tells_parent=True)
            return f"Cancelled {count}."
        case ["cancel", child_id]:
            child = children.find(child_id)
            await child.cancel(tells_parent=True)
            return _summary(child.info())
        case ["send", child_id, text]:
            await children.steer(child_id, text)
            return f"Sent to {child_id}."
        case [child_id] if child_id != "send":
            child = children.find(child_id)
            parts = [_summary(child.info()), child.record.problem, child.output()]
            return "\n\n".join(filter(None, parts))
    raise FieldtermError(_USAGE)


def _summary(info: ChildInfo) -> str:
    details = [
        info.type,
        info.activity if info.state == "running" and info.activity else info.state,
    ]
    if info.cost:
        details.append(format_dollars(info.cost))
    return f"{info.id}  {info.title} ({', '.join(details)})"
