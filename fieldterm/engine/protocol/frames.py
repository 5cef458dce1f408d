"""The base classes of requests and messages, and the errors that a client raises.

A client sends a `Call` that wraps a `Request`. The engine replies with an `Answer` that has the
same id, and may send events in between.
"""

from typing import Any, Generic, Literal, TypeVar, get_args

from msgspec import Raw, Struct

from fieldterm.errors import FieldtermError

VERSION = 1
MAX_MESSAGE_BYTES = 16 << 20
# A new engine prints one of these for the client that started it.
STARTUP_READY = "ready"
STARTUP_TAKEN = "taken"

Result = TypeVar("Result")


class Request(Struct, Generic[Result], tag_field="op"):
    """The type parameter is the type of the result. A `box` field takes an id or a unique name."""

    @classmethod
    def result_type(cls) -> Any:
        return get_args(cls.__orig_bases__[0])[0]  # type: ignore[attr-defined]


class WriteRequest(Request[Result]):
    """A request that changes or runs something, which a read-only connection may not make."""


class Call(Struct):
    """One line from a client. The request is decoded apart, so that its error can carry the id."""

    id: int
    request: Raw


class Message(Struct, tag_field="type"):
    """One line from the engine: an answer or an event."""


class Answer(Message, omit_defaults=True, tag="answer"):
    id: int
    result: Raw = Raw(b"null")
    error: str = ""
    kind: Literal["refused", "conflict"] = "refused"
    """The kind of the error, if there is one."""


class Announcement(Message, tag="announcement"):
    """A message for the user, such as which variables were lost when the kernel crashed."""

    text: str


class EngineError(FieldtermError):
    """The engine refused a request."""


class EditConflictError(EngineError):
    """The box changed while it was being edited. The message says where both texts are kept."""


class EngineGoneError(FieldtermError):
    """The engine has stopped, or could not be started."""
