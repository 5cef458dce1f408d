"""The lines that line mode prints when a sub-agent starts and ends."""

from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.text import one_line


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
