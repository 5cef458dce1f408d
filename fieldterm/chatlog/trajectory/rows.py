"""Builds a trajectory: a row for each block of a branch, and the requests made to a model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.cost import Cost, sum_cost
from fieldterm.chatlog.model import Block, Node, RequestSummary
from fieldterm.chatlog.rounds import failure_word
from fieldterm.chatlog.store.counts import UsageTotal, count_nodes
from fieldterm.chatlog.text import format_count, one_line, without_colour_codes
from fieldterm.chatlog.tool_text import has_result
from fieldterm.errors import FieldtermError

UNFINISHED = "unfinished"
_GIST_LENGTH = 200


@dataclass(slots=True)
class ModelRequest:
    """One request to a model, known from the usage that its response reported."""

    number: int
    model: str
    time: float
    first_row: int
    """The number of the response's first row. If it has none, this is the row before it."""
    usage: list[UsageTotal]
    summary: RequestSummary | None

    @property
    def prompt_tokens(self) -> int:
        return sum(total.prompt_tokens for total in self.usage)

    @property
    def cached_tokens(self) -> int:
        return sum(total.cache_read for total in self.usage)

    @property
    def output_tokens(self) -> int:
        return sum(total.output for total in self.usage)

    @property
    def cost(self) -> Cost:
        return sum_cost(self.usage)


@dataclass(slots=True)
class Row:
    number: int
    turn: int
    """How many requests the person had typed by this row."""
    block: Block
    time: float
    """When it began, or 0 if the source does not say."""
    model: str
    request: ModelRequest | None = None
    """The request whose response holds this block."""
    folder: str = ""
    """The chat's working directory, which the gist leaves out of paths."""
    was_running: bool = False
    """True if the trajectory is shown as it stood before this call had ended."""

    @property
    def name(self) -> str:
        tool = self.block.tool
        return one_line(tool.name, 60) if tool else self.block.kind

    @property
    def gist(self) -> str:
        tool = self.block.tool
        text = tool.gist if tool else self.block.text[: _GIST_LENGTH * 10]
        if tool and self.folder:
            text = text.replace(f"{self.folder}/", "")
        return one_line(without_colour_codes(text), _GIST_LENGTH)

    @property
    def ms(self) -> int:
        """How long a call took, or 0 if that is not known."""
        return self.block.tool.ms if self.block.tool and not self.was_running else 0

    @property
    def outcome(self) -> str:
        """`failed`, `refused`, `stopped` or `unfinished`, or "" if all went well."""
        block = self.block
        if self.was_running:
            return UNFINISHED
        if block.failed:
            return failure_word(block.tool) if block.tool else "failed"
        return UNFINISHED if block.tool and not (block.tool.ms or has_result(block)) else ""

    @property
    def failed(self) -> bool:
        return self.block.failed and not self.was_running

    @property
    def end_time(self) -> float:
        return self.time + self.ms / 1000 if self.time else 0.0


@dataclass(slots=True)
class Trajectory:
    chat: Chat
    rows: list[Row] = field(default_factory=list)
    requests: list[ModelRequest] = field(default_factory=list)

    @property
    def cost(self) -> Cost:
        return sum_cost(total for request in self.requests for total in request.usage)

    def row(self, place: str) -> Row:
        """Return the row with this number or address."""
        for row in self.rows:
            if place in (str(row.number), row.block.address):
                return row
        rows = format_count(len(self.rows), "row")
        raise FieldtermError(
            f"This branch of {self.chat.info.name} has no row {place}; it has {rows}."
        )

    def as_of(self, last: Row) -> "Trajectory":
        """Return the trajectory as it stood when this row had ended."""
        rows = [
            replace(row, was_running=True) if _outlasts(row, last) else row
            for row in self.rows[: last.number]
        ]
        requests = [request for request in self.requests if request.first_row <= last.number]
        return Trajectory(self.chat, rows, requests)


def _outlasts(row: Row, last: Row) -> bool:
    """Only a logged start can show that two calls overlapped."""
    has_true_start = bool(row.block.tool and row.block.tool.started)
    return has_true_start and 0 < last.end_time < row.end_time


def build_trajectory(chat: Chat, tip: str | None = None) -> Trajectory:
    """Return the trajectory of the branch that ends at `tip`, or else of the current one."""
    trajectory = Trajectory(chat)
    nodes = chat.path_to(tip or chat.head)
    responses = _nodes_by_response(nodes)
    requests: dict[str, ModelRequest] = {}
    turn = 0
    for node in nodes:
        key = _response_key(node)
        if node.usage and key not in requests:
            first_row = len(trajectory.rows) + (1 if node.blocks else 0)
            usage = count_nodes(responses[key]).activity.usage
            requests[key] = ModelRequest(
                len(requests) + 1, node.model, node.time, first_row, usage, node.usage.request
            )
        for block in node.blocks:
            if block.kind == "user":
                turn += 1
            number = len(trajectory.rows) + 1
            time = start_time(node, block)
            row = Row(number, turn, block, time, node.model, requests.get(key), chat.info.folder)
            trajectory.rows.append(row)
    trajectory.requests = list(requests.values())
    return trajectory


def start_time(node: Node, block: Block) -> float:
    """A call's own start if the source logged it, and otherwise the time of its message."""
    return block.tool.started if block.tool and block.tool.started else node.time


def _response_key(node: Node) -> str:
    return node.usage.key if node.usage and node.usage.key else node.id


def _nodes_by_response(nodes: Sequence[Node]) -> dict[str, list[Node]]:
    """Some sources spread a response over several nodes. The copies here hold only its usage."""
    responses: dict[str, list[Node]] = {}
    for node in nodes:
        if node.usage:
            usage_only = Node(node.id, None, [], node.time, node.model, node.usage)
            responses.setdefault(_response_key(node), []).append(usage_only)
    return responses
