"""What the readers of Codex's and Pi's logs share."""

import binascii
import re
from datetime import UTC, datetime
from pathlib import PureWindowsPath

from msgspec import Struct

from fieldterm.chatlog.model import Block, Image, Node
from fieldterm.chatlog.sources.loose import as_time
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.tool_text import add_result, call_block

OPEN_NODES = 50
BATCHES_A_PART = 4  # Each part but the last is a commit.
TIME_ORDERED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")
_RANDOM_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class RecentNodes(Struct):
    """The latest nodes stay open to later records. Older ones are handed on and forgotten."""

    open: dict[str, Node] = {}
    closed: list[Node] = []
    calls: dict[str, tuple[str, int, float]] = {}
    """By call id: its node, its index there and its time."""
    answered: set[str] = set()

    def add(self, node: Node) -> None:
        self.open[node.id] = node
        if len(self.open) > OPEN_NODES:
            self.closed.append(self.open.pop(next(iter(self.open))))

    def add_block(self, node: Node, block: Block, call_id: str, time: float) -> None:
        if block.tool and call_id:
            self.calls[call_id] = node.id, len(node.blocks), time
            self.answered.discard(call_id)
        node.blocks.append(block)

    def call(self, call_id: str) -> Block | None:
        node_id, index, _ = self.calls.get(call_id, ("", 0, 0.0))
        return self.open[node_id].blocks[index] if node_id in self.open else None

    def answer(self, call_id: str, result: str, time: float) -> Block | None:
        """The call's block, now with its result. None if no open call waits for one."""
        if call_id in self.answered or not (block := self.call(call_id)):
            return None
        self.answered.add(call_id)
        add_result(block, result)
        if block.tool and (called := self.calls[call_id][2]):
            block.tool.ms = max(0, round((time - called) * 1000))
        return block

    def take(self, everything: bool) -> list[Node]:
        """The closed nodes. At the end of the file, also those that may yet change."""
        taken, self.closed = self.closed, []
        self.calls = {call: place for call, place in self.calls.items() if place[0] in self.open}
        self.answered &= self.calls.keys()
        return [*taken, *self.open.values()] if everything else taken


def stray_result(name: str, result: str) -> Block:
    block = call_block(name or "unknown", "other", None)
    add_result(block, result)
    return block


def time_of(stamp: object) -> float:
    if not isinstance(stamp, str):
        return as_time(stamp)
    try:
        moment = datetime.fromisoformat(stamp)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except ValueError:
        return 0.0


def project_of(folder: str, source: str) -> str:
    return PureWindowsPath(folder).name or source


def short_name(session: str) -> str:
    """Ids that begin with the time begin alike for a minute, so those go by their end."""
    if TIME_ORDERED_ID.fullmatch(session):
        return session[-8:]
    return session[:8] if _RANDOM_ID.fullmatch(session) else session


def image_from_base64(data: str, media_type: str, reading: Reading) -> Image:
    try:
        picture = binascii.a2b_base64(data)
    except ValueError:
        picture = b""
    return reading.keep_image(picture, media_type) if picture else Image(caption="not in the log")
