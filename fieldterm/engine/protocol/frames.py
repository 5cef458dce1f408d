"""What every request, answer and event is made of."""

from typing import Any, Generic, Literal, TypeVar, get_args

from msgspec import Raw, Struct

from fieldterm.errors import FieldtermError

VERSION = 1
MAX_MESSAGE_BYTES = 16 << 20
Result = TypeVar("Result")


class Request(Struct, Generic[Result], tag_field="op"):
    """Its type parameter is what it is answered with. `box` is always an id or a unique name."""

    @classmethod
    def result_type(cls) -> Any:
        return get_args(cls.__orig_bases__[0])[0]  # type: ignore[attr-defined]


class WriteRequest(Request[Result]):
    """A request that a read-only connection may not make."""


class Message(Struct, tag_field="type"):
    """From the engine: an answer or an event."""


class Call(Struct):
    id: int
    request: Raw


class Answer(Message, omit_defaults=True, tag="answer"):
    id: int
    result: Raw = Raw(b"null")
    error: str = ""
    kind: Literal["refused", "conflict"] = "refused"


class Announcement(Message, tag="announcement"):
    """Something that a person should know, such as what a kernel's crash cost."""

    text: str


class EngineError(FieldtermError):
    """The engine refused a request."""


class EditConflictError(EngineError):
    """The box changed under an edit. Both texts are kept, and the message says where."""


class EngineGoneError(FieldtermError):
    """The engine has stopped, or could not be started."""
