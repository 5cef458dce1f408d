"""What a tool is, and making one from a typed function."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, get_type_hints

import msgspec

from fieldterm.chatlog.model import Family

if TYPE_CHECKING:
    from fieldterm.agent.turn import Turn

Effect = Literal[
    "READ_DOCUMENT", "MUTATE_DOCUMENT", "EXECUTE_CODE", "CONTROL_RUNTIME", "CAPTURE_IMAGE", "GPU",
    "FILESYSTEM_READ", "FILESYSTEM_WRITE", "NETWORK", "AGENT_STATE", "UNDECLARED",
]  # fmt: skip
Exposure = Literal["direct", "on_demand", "programs", "hidden"]
Fields = dict[str, Any]


@dataclass
class Use:
    """One call, as its tool sees it. The tool notes here what its result cannot carry."""

    turn: "Turn"
    node: str
    call: str
    """The model's call; for one made by a program, the program's."""
    images: list[str] = field(default_factory=list)
    edits: list[int] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    from_archive: bool = False


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: Fields
    run: Callable[..., Awaitable[Fields]]
    """Takes a `Use`, and the arguments by name. It fails by raising, or by `success: false`."""
    namespace: str
    effects: tuple[Effect, ...]
    exposure: Exposure = "direct"
    family: Family = "other"
    preview: Callable[[Fields], str] | None = None
    """What a person who is asked to approve the call should read."""
    giver: tuple[str, int] | None = None
    """The id and revision of the box that gave it."""

    @property
    def wire_name(self) -> str:
        return wire_name(self.name)

    @cached_property
    def declaration(self) -> Fields:
        function = {"name": self.wire_name, "description": self.description}
        return {"type": "function", "function": function | {"parameters": self.schema}}

    def problems_with(self, arguments: Fields) -> list[str]:
        return [
            f"{'.'.join(map(str, error.path))}: {error.message[:300]}".removeprefix(": ")
            for error in self._validator.iter_errors(arguments)
        ]

    @cached_property
    def _validator(self) -> Any:
        from jsonschema import Draft202012Validator

        return Draft202012Validator(self.schema)


def wire_name(name: str) -> str:
    return name.replace(".", "_")


def succeeded(result: Fields) -> bool:
    return result.get("success") is not False and result.get("error") is not True


def tool(
    function: Callable[..., Awaitable[Fields]],
    namespace: str,
    *effects: Effect,
    exposure: Exposure = "direct",
    family: Family = "other",
    preview: Callable[[Fields], str] | None = None,
) -> Tool:
    """The function's first parameter is a `Use`; the model reads the others, and its docstring."""
    types = get_type_hints(function, include_extras=True)
    parameters = list(inspect.signature(function).parameters.values())[1:]
    properties = {}
    for parameter in parameters:
        properties[parameter.name] = schema = msgspec.json.schema(types[parameter.name])
        if parameter.default is None:  # Leaving it out says the same as null, in fewer tokens.
            schema |= schema.pop("anyOf")[0]
    whole = {
        "type": "object",
        "properties": properties,
        "required": [p.name for p in parameters if p.default is p.empty],
        "additionalProperties": False,
    }
    words = " ".join((function.__doc__ or "").split())
    make = partial(Tool, function.__name__, words, whole, function)
    return make(namespace, effects, exposure, family, preview)
