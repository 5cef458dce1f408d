"""Messages that a person typed while the agent was at work.

Each is logged when it enters a queue, and again, usually without its text, when it leaves. Some
releases then write the message as an ordinary record or as an attachment, and some write nothing.
So a message that has left the queue is held until the next reply, and is shown only if no record
has repeated it by then.
"""

from collections.abc import Container

from msgspec import Struct

from fieldterm.chatlog.addresses import short_id
from fieldterm.chatlog.sources.claude_code.records import Record
from fieldterm.chatlog.sources.claude_code.user_text import is_command, typed_text
from fieldterm.chatlog.sources.reader import CannotResumeError
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_text


class QueuedMessage(Struct):
    node_id: str
    text: str
    """Empty for a notice that the program queued, and for a message that a record has repeated."""
    time: float
    starts_turn: bool = False
    """True if it left the queue to begin a turn, so that an ordinary record should follow."""
    is_stored: bool = False
    """True if an earlier pass ended while it was held, and stored it as a provisional node."""


class MessageQueue(Struct):
    """Follows Claude Code's queue, and holds the messages that have left it but have no record."""

    waiting: list[QueuedMessage] = []
    delivered: list[QueuedMessage] = []
    node_ids: set[str] = set()
    request_expected: bool = False

    def apply(self, record: Record) -> None:
        """Follow one `queue-operation` record."""
        text = typed_text(_text_of(record.content))
        if record.operation == "enqueue":
            node_id = _unused_id(f"queued:{record.time:.3f}:{text}", self.node_ids)
            self.node_ids.add(node_id)
            self.waiting.append(QueuedMessage(node_id, text, record.time))
        elif record.operation == "popAll":  # Back into the editor, as a draft.
            self.waiting.clear()
        elif record.operation in ("remove", "dequeue"):
            self.request_expected = record.operation == "dequeue"
            if message := self._find_waiting(text if record.content else None):
                self.waiting.remove(message)
                message.starts_turn = self.request_expected
                if message.text:
                    self.delivered.append(message)

    def on_request(self, text: str) -> None:
        """Drop the held messages that an ordinary request with this text repeats."""
        for message in list(self.delivered):
            # Several messages may be joined into one request.
            if message.starts_turn or f"\n{message.text}\n" in f"\n{text}\n":
                self._drop(message)
        if not self.request_expected and not is_command(text):
            self.waiting.clear()  # The program was closed with these still in its queue.
        self.request_expected = False

    def on_attachment(self, text: str) -> None:
        """Drop the message that an attachment repeats, whether or not it has left the queue."""
        for message in self.delivered:
            if message.text == text:
                self._drop(message)
                return
        for message in self.waiting:
            if message.text == text:
                message.text = ""
                return
        if self.delivered:  # The attachment has the pasted text that the queue only names.
            self._drop(self.delivered[0])

    def take_delivered(self) -> list[QueuedMessage]:
        delivered, self.delivered = self.delivered, []
        return delivered

    def _find_waiting(self, text: str | None) -> QueuedMessage | None:
        """Return the first waiting message with this text, or for None the first of all."""
        for message in self.waiting:
            if text is None or message.text == text:
                return message
        return None

    def _drop(self, message: QueuedMessage) -> None:
        if message.is_stored:  # Only a pass from the start can remove its node.
            raise CannotResumeError
        self.delivered.remove(message)


def _text_of(content: object) -> str:
    if isinstance(content, list):
        return "\n\n".join(as_text(as_dict(item).get("text")) for item in content)
    return as_text(content)


def _unused_id(source_id: str, used: Container[str]) -> str:
    node_id = short_id(source_id)
    while node_id in used:
        node_id = short_id(node_id)
    return node_id
