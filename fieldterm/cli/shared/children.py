"""Sub-agents in line mode: a line when each starts and ends, and the command `/agents`."""

from fieldterm.agent.children.labels import state_label, usage_label
from fieldterm.agent.children.model import ChildInfo
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.text import one_line
from fieldterm.engine import protocol as p
from fieldterm.engine.client import Client
from fieldterm.errors import FieldtermError

AGENTS_COMMAND = "/agents"
AGENTS_HELP = "[steer ID TEXT | cancel ID]  list the sub-agents, or steer or cancel one"


class ChildLines:
    """A child's record is logged at each change, and only a change of state gets a line."""

    def __init__(self) -> None:
        self._states: dict[str, str] = {}

    def format(self, record: r.Child) -> str:
        state = "started" if record.state in ("queued", "running") else record.state
        if self._states.get(record.id) == state:
            return ""
        self._states[record.id] = state
        problem = f": {one_line(record.problem, 200)}" if record.problem else ""
        return f"[sub-agent {record.id} ({one_line(record.title, 60)}) {state}{problem}]"


def run_agents_command(client: Client, box: str, arguments: str) -> str:
    """Run `/agents`, and return what to tell the person."""
    children = client.call(p.ListChildren(box))
    match arguments.split(maxsplit=2):
        case []:
            return "\n".join(map(_describe, children)) or "This chat has no sub-agents."
        case ["steer", name, text]:
            child = _find(children, name)
            client.call(p.SteerChild(child.id, text, box))
            return f"Sent to {child.id}."
        case ["cancel", name]:
            child = _find(children, name)
            if not child.is_working:
                raise FieldtermError(f"{child.id} has already ended.")
            client.call(p.CancelChild(child.id, box))
            return f"Cancelled {child.id}."
    raise FieldtermError(f"Usage: {AGENTS_COMMAND} {AGENTS_HELP.partition('  ')[0]}")


def _describe(child: ChildInfo) -> str:
    details = [one_line(child.type, 40), state_label(child), usage_label(child)]
    return f"{child.id}  {one_line(child.title, 60)} · {' · '.join(filter(None, details))}"


def _find(children: list[ChildInfo], name: str) -> ChildInfo:
    """`name` is the start of an id, with or without `task-`."""
    found = [child for child in children if child.id.startswith((name, f"task-{name}"))]
    if not found:
        raise FieldtermError(f"There is no sub-agent '{name}'. {AGENTS_COMMAND} lists them.")
    if len(found) > 1:
        raise FieldtermError(f"'{name}' could be {', '.join(child.id for child in found)}.")
    return found[0]
