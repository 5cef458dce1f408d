"""What a tool is: what it is given, what it returns, and how to make one from a typed function."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from types import MethodType
from typing import Any, Literal, NamedTuple, NoReturn, get_type_hints

import msgspec

from fieldterm.agent.repo.changes import FileChange
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.steering import Steering
from fieldterm.chatlog.model import Cancelled, Family
from fieldterm.chatlog.redaction import KnownSecrets, Redactor
from fieldterm.chatlog.sources.own.diffs import Diff
from fieldterm.chatlog.sources.own.records import Await
from fieldterm.errors import FieldtermError

Effect = Literal[
    "READ_DOCUMENT", "MUTATE_DOCUMENT", "EXECUTE_CODE", "CONTROL_RUNTIME", "CAPTURE_IMAGE", "GPU",
    "FILESYSTEM_READ", "FILESYSTEM_WRITE", "NETWORK", "AGENT_STATE", "UNDECLARED",
]  # fmt: skip
Exposure = Literal["direct", "on_demand", "programs", "hidden"]
"""When a model may call a tool: always, once it has been described, only in a program, or never."""
Tier = Literal["read", "write", "exec"]
_READ_EFFECTS = {"READ_DOCUMENT", "FILESYSTEM_READ", "CAPTURE_IMAGE", "AGENT_STATE"}
_WRITE_EFFECTS = {"MUTATE_DOCUMENT", "FILESYSTEM_WRITE"}
JsonObject = dict[str, Any]
_ENUM_TYPES = {str: "string", int: "integer", bool: "boolean", type(None): "null"}
_MAX_PROBLEMS_SHOWN = 5


class Question(NamedTuple):
    text: str
    choices: list[str]


class ShownPicture(NamedTuple):
    caption: str
    png: bytes


@dataclass(frozen=True)
class ToolResult:
    data: JsonObject
    """What the model reads. `"success": false` or `"error": true` makes the call a failure."""
    pictures: Sequence[bytes] = ()
    """PNG files for the model to see."""
    edits: Sequence[int] = ()
    """The numbers of its edits in the document's history, so that they can follow the branch."""
    changed: Sequence[str] = ()
    """The names of what it changed, for people."""
    ends_turn: bool = False
    """End the turn after this round."""
    question: Question | None = None
    """End the turn now, with a question for the person."""
    awaited: Await | None = None
    """End the turn now, and start another when these jobs have ended."""
    shown: Sequence[ShownPicture] = ()
    """Pictures for the person to see in the chat. The model is not sent them."""
    diffs: Sequence[Diff] = ()
    """What its edits changed, for people. The model is not sent these."""
    cancelled: Cancelled = ""
    files: Sequence[FileChange] = ()
    """The files of the checkout that it wrote, in order, so that they can follow the branch."""
    is_bounded: bool = False
    """The tool limits the size of its own result, which is therefore not split into pages."""

    @property
    def ok(self) -> bool:
        return self.data.get("success") is not False and self.data.get("error") is not True


class ToolCancelledError(asyncio.CancelledError):
    """Raised by a tool that is cancelled after it has made edits, so that they are still logged."""

    def __init__(self, result: ToolResult) -> None:
        super().__init__()
        self.result = result


async def _needs_a_turn(*arguments: object) -> NoReturn:
    raise FieldtermError("This tool can be called only in a chat with the agent.")


@dataclass(kw_only=True)
class ToolContext:
    """All that a tool knows of its caller. The defaults suit a call from outside any chat."""

    folder: Path
    """The folder that the caller works in. In a chat, this is its document."""
    caller: str
    """The name of the model that made the call."""
    scope: Scope | None = None
    """The checkout that the person has opened to the caller."""
    leaves_machine: bool = True
    """The result may go to a model that is not on this machine."""
    from_archive: bool = False
    """The call's arguments or its result may quote the archive.

    A tool sets this before it reads such text. It is not in the result, because it must also cover
    the message of any error that the tool raises, and a program's later calls.
    """
    secrets: KnownSecrets = field(default_factory=KnownSecrets)
    """The keys that must never be stored."""
    can_ask: bool = False
    """A person is there to answer a question."""
    secret_variables: dict[str, str] = field(default_factory=dict)
    """The secrets that the person has given for commands, by the names of their variables."""
    client_secrets: Sequence[str] = ()
    """Secret values from the environment of the client that sent the message."""
    seen_revisions: dict[str, int] = field(default_factory=dict)
    """The revision of each thing that this turn has read or written, by its id."""
    awaited_jobs: Sequence[str] = ()
    """The jobs that the chat is already waiting for."""
    approve: Callable[[str, list[str], str], Awaitable[None]] = _needs_a_turn
    """Takes a tool's name, its actions and their details. Raises RefusedError."""
    may_send_archive_text: Callable[[str], Awaitable[bool]] = _needs_a_turn
    """Takes a destination other than the model, and asks the person if it must."""
    call_tool: Callable[[str, JsonObject], Awaitable[ToolResult]] = _needs_a_turn
    """Calls another tool, with the same guards and approvals as a call by the model."""
    report_progress: Callable[[str], None] = lambda text: None
    steering: Steering = field(default_factory=Steering)
    """Lets a long call return early, with its work still running, when a message arrives."""

    def secret_values(self) -> list[str]:
        return [*self.secrets.values, *self.client_secrets]

    def redactor(self) -> Redactor:
        """Return a redactor for text that will be cut, since half a secret cannot be found."""
        return Redactor(self.secret_values())

    async def redact(self, text: str) -> str:
        """Redact a text of any length, without blocking the event loop."""
        return await asyncio.to_thread(self.redactor().text, text)


class Preview(NamedTuple):
    """What a person is shown before approving a call."""

    text: str
    diffs: Sequence[Diff] = ()
    """Edits that the call would make, or would run for the first time."""
    undo: Callable[[], Awaitable[ToolResult]] | None = None
    """Undoes those edits, if they have been made. Its result's `message` tells the model."""
    command: str = ""
    """The shell command that the call would run. By default, its argument `command`."""


class Origin(NamedTuple):
    """The box whose code defined a tool."""

    box: str
    revision: int


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: JsonObject
    run: Callable[..., Awaitable[ToolResult]]
    """Takes a `ToolContext`, and the arguments by name. An error that it raises fails the call."""
    namespace: str
    effects: tuple[Effect, ...]
    """What it may do. These decide whether a call needs approval."""
    exposure: Exposure = "direct"
    family: Family = "other"
    preview: Callable[[JsonObject], str | Preview] | None = None
    """Turns the arguments into what a person reads before approving the call."""
    origin: Origin | None = None
    checks_own_arguments: bool = False
    """Its schema is another program's, which may refer to anything, and is only passed on."""

    @cached_property
    def wire_name(self) -> str:
        return wire_name(self.name)

    @property
    def tier(self) -> Tier:
        """The most that it may do."""
        beyond_reading = set(self.effects) - _READ_EFFECTS
        if beyond_reading - _WRITE_EFFECTS:
            return "exec"
        return "write" if beyond_reading else "read"

    @cached_property
    def declaration(self) -> JsonObject:
        """The tool as it is described in a request to a model."""
        function = {
            "name": self.wire_name,
            "description": self.description,
            "parameters": self.schema,
        }
        return {"type": "function", "function": function}

    def comes_from(self, boxes: set[str]) -> bool:
        return self.origin is not None and self.origin.box in boxes

    def parse_arguments(self, arguments: JsonObject | str) -> JsonObject:
        """Check a dict, or a model's JSON, against the schema. Raises FieldtermError."""
        try:
            # Encoding turns a program's tuples and sets into lists.
            text = arguments if isinstance(arguments, str) else msgspec.json.encode(arguments)
            given = msgspec.json.decode(text.strip() or "{}", type=JsonObject)
        except (ValueError, TypeError, OverflowError, msgspec.DecodeError, RecursionError) as error:
            raise FieldtermError(f"The arguments are not a JSON object: {error}") from None
        if self.checks_own_arguments:
            return given
        required = self.schema.get("required", ())
        properties = self.schema["properties"]
        given = {
            name: value for name, value in given.items() if value is not None or name in required
        }
        if problems := self._schema_problems(given):
            listed = "; ".join(problems[:_MAX_PROBLEMS_SHOWN])
            takes = ", ".join(name if name in required else f"[{name}]" for name in properties)
            raise FieldtermError(f"Bad arguments: {listed}. It takes ({takes}).")
        for name, value in given.items():
            if properties.get(name, {}).get("type") == "integer":
                given[name] = int(value)  # JSON Schema counts 2.0 as an integer.
        return given

    def _schema_problems(self, arguments: JsonObject) -> list[str]:
        problems = []
        for error in self._validator.iter_errors(arguments):
            path = ".".join(map(str, error.path))
            message = error.message[:300]
            problems.append(f"{path}: {message}" if path else message)
        return problems

    @cached_property
    def _validator(self) -> Any:
        from jsonschema import Draft202012Validator

        return Draft202012Validator(self.schema)


def wire_name(name: str) -> str:
    """Return a tool's name as providers accept it, which is without dots."""
    return name.replace(".", "_")


def tool(
    function: Callable[..., Awaitable[ToolResult]],
    namespace: str,
    *effects: Effect,
    name: str = "",
    exposure: Exposure = "direct",
    family: Family = "other",
    preview: Callable[[JsonObject], str | Preview] | None = None,
) -> Tool:
    """Make a tool from a function whose first parameter is a `ToolContext`.

    The model reads the function's name, its other parameters and its docstring.
    """
    if inspect.ismethod(function):
        schema = msgspec.json.decode(_method_schema(function.__func__))
    else:
        schema = _parameters_schema(function)
    return Tool(
        name=name or function.__name__,
        description=" ".join((function.__doc__ or "").split()),
        schema=schema,
        run=function,
        namespace=namespace,
        effects=effects,
        exposure=exposure,
        family=family,
        preview=preview,
    )


@cache
def _method_schema(function: Callable[..., object]) -> bytes:
    """Every chat makes the same tools from its own objects, and 32 may be opened at once."""
    return msgspec.json.encode(_parameters_schema(MethodType(function, object())))


def _parameters_schema(function: Callable[..., object]) -> JsonObject:
    types = get_type_hints(function, include_extras=True)
    _context, *parameters = inspect.signature(function).parameters.values()
    properties = {}
    required = []
    for parameter in parameters:
        schema = msgspec.json.schema(types[parameter.name])
        definitions = schema.pop("$defs", {})
        schema = _with_typed_enums(schema, definitions)
        if parameter.default is None:  # Leaving it out says the same as null, in fewer tokens.
            choices = [choice for choice in schema.pop("anyOf") if choice.get("type") != "null"]
            schema |= _any_of(choices)
        elif parameter.default is parameter.empty:
            required.append(parameter.name)
        properties[parameter.name] = schema
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }


def _with_typed_enums(schema: Any, definitions: JsonObject) -> Any:
    """Give each `enum` a `type`, since some providers refuse a whole request without one.

    References are replaced by their definitions, which is where msgspec puts an Enum.
    """
    if isinstance(schema, list):
        return [_with_typed_enums(part, definitions) for part in schema]
    if not isinstance(schema, dict):
        return schema
    typed = {key: _with_typed_enums(part, definitions) for key, part in schema.items()}
    if "$ref" in typed:
        definition = definitions[typed.pop("$ref").rpartition("/")[2]]
        return _with_typed_enums(definition, definitions) | typed
    if isinstance(typed.get("enum"), list):
        by_type: dict[str, list[Any]] = {}
        for value in typed.pop("enum"):
            by_type.setdefault(_ENUM_TYPES[type(value)], []).append(value)
        typed |= _any_of([{"type": name, "enum": values} for name, values in by_type.items()])
    return typed


def _any_of(choices: list[JsonObject]) -> JsonObject:
    return choices[0] if len(choices) == 1 else {"anyOf": choices}
