"""What a tool is, and making one from a typed function."""

import inspect
import io
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, get_type_hints

import msgspec

from fieldterm.chatlog.model import Family
from fieldterm.errors import FieldtermError

if TYPE_CHECKING:
    from fieldterm.agent.loop import Turn

Effect = Literal[
    "READ_DOCUMENT", "MUTATE_DOCUMENT", "EXECUTE_CODE", "CONTROL_RUNTIME", "CAPTURE_IMAGE", "GPU",
    "FILESYSTEM_READ", "FILESYSTEM_WRITE", "NETWORK", "AGENT_STATE", "UNDECLARED",
]  # fmt: skip
Exposure = Literal["direct", "on_demand", "programs", "hidden"]
JsonObject = dict[str, Any]
_LARGEST_SIDE = 1568
_ENUM_TYPES = {str: "string", int: "integer", bool: "boolean", type(None): "null"}


@dataclass
class ToolContext:
    """One call, as its tool sees it. The tool notes here what its result cannot carry."""

    within: "Turn | None"
    """None for a call from outside any conversation, which only the archive's tools take."""
    node: str = ""
    call: str = ""
    """The model's call; for one made by a program, the program's."""
    pictures: list[bytes] = field(default_factory=list)
    """PNG files for the model to see."""
    edits: list[int] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    from_archive: bool = False
    ends_turn: bool = False

    @property
    def turn(self) -> "Turn":
        assert self.within
        return self.within

    @property
    def leaves_machine(self) -> bool:
        """Whether the result goes to a remote model. Of an outside caller, it is assumed."""
        return self.within is None or bool(self.within.models.remote_destinations())


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: JsonObject
    run: Callable[..., Awaitable[JsonObject]]
    """Takes a `ToolContext`, and the arguments by name. It fails by raising, or by `success: false`."""
    namespace: str
    effects: tuple[Effect, ...]
    exposure: Exposure = "direct"
    family: Family = "other"
    preview: Callable[[JsonObject], str] | None = None
    """What a person who is asked to approve the call should read."""
    giver: tuple[str, int] | None = None
    """The id and revision of the box that gave it."""

    @property
    def wire_name(self) -> str:
        return wire_name(self.name)

    @cached_property
    def declaration(self) -> JsonObject:
        function = {"name": self.wire_name, "description": self.description}
        return {"type": "function", "function": function | {"parameters": self.schema}}

    def checked(self, arguments: Any) -> JsonObject:
        """Of a dict, or of a model's JSON. Raises FieldtermError."""
        try:
            # A program's tuples and sets become lists on the way.
            text = arguments if isinstance(arguments, str) else msgspec.json.encode(arguments)
            given = msgspec.json.decode(text.strip() or "{}", type=JsonObject)
        except (ValueError, TypeError, OverflowError, msgspec.DecodeError, RecursionError) as error:
            raise FieldtermError(f"The arguments are not a JSON object: {error}") from None
        required, properties = self.schema.get("required", ()), self.schema["properties"]
        given = {
            name: value for name, value in given.items() if value is not None or name in required
        }
        if problems := self._problems_with(given):
            takes = ", ".join(name if name in required else f"[{name}]" for name in properties)
            raise FieldtermError(f"Bad arguments: {'; '.join(problems[:5])}. It takes ({takes}).")
        return {  # JSON has only one kind of number.
            name: int(value) if properties.get(name, {}).get("type") == "integer" else value
            for name, value in given.items()
        }

    def _problems_with(self, arguments: JsonObject) -> list[str]:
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


def for_a_model(picture: bytes) -> bytes:
    """As a PNG that no provider finds too large."""
    from PIL import Image

    with Image.open(io.BytesIO(picture)) as opened:
        converted = opened.convert("RGBA")
    converted.thumbnail((_LARGEST_SIDE, _LARGEST_SIDE))
    converted.save(data := io.BytesIO(), "PNG")
    return data.getvalue()


def succeeded(result: JsonObject) -> bool:
    return result.get("success") is not False and result.get("error") is not True


def tool(
    function: Callable[..., Awaitable[JsonObject]],
    namespace: str,
    *effects: Effect,
    exposure: Exposure = "direct",
    family: Family = "other",
    preview: Callable[[JsonObject], str] | None = None,
) -> Tool:
    """The function's first parameter is a `ToolContext`; the model reads the others, and its docstring."""
    types = get_type_hints(function, include_extras=True)
    parameters = list(inspect.signature(function).parameters.values())[1:]
    properties = {}
    for parameter in parameters:
        schema = msgspec.json.schema(types[parameter.name])
        schema = _with_typed_enums(schema, schema.pop("$defs", {}))
        if parameter.default is None:  # Leaving it out says the same as null, in fewer tokens.
            choices = [choice for choice in schema.pop("anyOf") if choice.get("type") != "null"]
            schema |= choices[0] if len(choices) == 1 else {"anyOf": choices}
        properties[parameter.name] = schema
    whole = {
        "type": "object",
        "properties": properties,
        "required": [p.name for p in parameters if p.default is p.empty],
        "additionalProperties": False,
    }
    words = " ".join((function.__doc__ or "").split())
    make = partial(Tool, function.__name__, words, whole, function)
    return make(namespace, effects, exposure, family, preview)


def _with_typed_enums(schema: Any, definitions: JsonObject) -> Any:
    """Some providers refuse a whole request if one `enum` in it has no `type`.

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
        choices = [{"type": name, "enum": values} for name, values in by_type.items()]
        typed |= choices[0] if len(choices) == 1 else {"anyOf": choices}
    return typed
