"""Builds a tool's JSON Schema from its signature, and converts arguments to the hinted types."""

from __future__ import annotations

import collections.abc
import dataclasses
import enum
import inspect
import re
import typing
from collections.abc import Callable, Iterable
from pathlib import PurePath
from typing import Any

from .json_values import to_json_value

_SCALAR_TYPES = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    type(None): "null",
}
_JSON_TYPES = {**_SCALAR_TYPES, list: "array", dict: "object"}
_CONCRETE_ARRAY_TYPES = (list, tuple, set, frozenset)
_ARRAY_TYPES = (*_CONCRETE_ARRAY_TYPES, collections.abc.Sequence, collections.abc.Iterable)


def function_schema(function: Callable[..., Any]) -> dict[str, Any]:
    """Return the JSON Schema of a function's arguments.

    A parameter's description comes from `Annotated`, or from a `name: text` line in the docstring.
    """
    hints = _type_hints(function)
    docstring = inspect.getdoc(function) or ""
    properties = {}
    required = []
    takes_kwargs = False
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.POSITIONAL_ONLY:
            raise TypeError(f"a tool is called with named arguments, and '{name}' takes no name")
        if parameter.kind is parameter.VAR_KEYWORD:
            takes_kwargs = True
            continue
        if parameter.kind is parameter.VAR_POSITIONAL:
            continue
        schema = _type_schema(hints.get(name, Any), enclosing=())
        if description := _parameter_description(docstring, name):
            schema.setdefault("description", description)
        if parameter.default is parameter.empty:
            required.append(name)
        elif type(parameter.default) in (str, bool, int):
            schema["default"] = parameter.default
        properties[name] = schema
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": takes_kwargs,
    }


def convert_arguments(function: Callable[..., Any], arguments: dict[str, Any]) -> dict[str, Any]:
    """Convert JSON arguments to the function's hinted types, such as enums and dataclasses."""
    hints = _type_hints(function)
    return {name: _convert(hints.get(name, Any), value) for name, value in arguments.items()}


def _parameter_description(docstring: str, name: str) -> str:
    match = re.search(rf"^\s*(?::param )?{name}(?: \(.*?\))?: (.+)", docstring, re.MULTILINE)
    return match[1] if match else ""


def _type_hints(function_or_class: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(function_or_class, include_extras=True)
    except (NameError, TypeError):  # A quoted hint names something that is not defined.
        return dict(getattr(function_or_class, "__annotations__", {}))


def _is_union(origin: Any) -> bool:
    # Python 3.9 has no `types.UnionType`.
    return origin is typing.Union or getattr(origin, "__name__", "") == "UnionType"


def _item_type(type_arguments: tuple[Any, ...]) -> Any:
    """Return a container's item type, or Any if its items have different types."""
    if len(set(type_arguments) - {Ellipsis}) == 1:
        return type_arguments[0]
    return Any


def _type_schema(hint: Any, enclosing: tuple[Any, ...]) -> dict[str, Any]:
    """`enclosing` holds the classes being described, so that a recursive class terminates."""
    origin = typing.get_origin(hint) or hint
    type_arguments = typing.get_args(hint)
    if origin is typing.Annotated:
        schema = _type_schema(type_arguments[0], enclosing)
        descriptions = [item for item in type_arguments[1:] if isinstance(item, str)]
        if descriptions:
            schema["description"] = descriptions[0]
        return schema
    if origin is typing.Literal:
        return _enum_schema(type_arguments)
    if _is_union(origin):
        return {"anyOf": [_type_schema(member, enclosing) for member in type_arguments]}
    if not isinstance(origin, type) or origin in enclosing:
        return {}
    if origin in _SCALAR_TYPES:
        return {"type": _SCALAR_TYPES[origin]}
    if issubclass(origin, PurePath):
        return {"type": "string"}
    if issubclass(origin, enum.Enum):
        return _enum_schema(origin)
    if origin in _ARRAY_TYPES:
        return {"type": "array", "items": _type_schema(_item_type(type_arguments), enclosing)}
    is_typed_dict = hasattr(origin, "__required_keys__")
    if dataclasses.is_dataclass(origin) or is_typed_dict:
        properties = {
            name: _type_schema(field_hint, (*enclosing, origin))
            for name, field_hint in _type_hints(origin).items()
        }
        return {"type": "object", "properties": properties}
    if issubclass(origin, collections.abc.Mapping):
        return {"type": "object"}
    return {}


def _enum_schema(members: Iterable[Any]) -> dict[str, Any]:
    """Give each `enum` a `type`, since some providers refuse the whole request without one."""
    values_by_type: dict[str, list[Any]] = {}
    for member in members:
        value = to_json_value(member, strict=False)
        values_by_type.setdefault(_JSON_TYPES[type(value)], []).append(value)
    choices = [{"type": name, "enum": values} for name, values in values_by_type.items()]
    if not choices:
        raise TypeError("a tool's parameter is an Enum with no members")
    return choices[0] if len(choices) == 1 else {"anyOf": choices}


def _convert(hint: Any, value: Any) -> Any:
    origin = typing.get_origin(hint) or hint
    type_arguments = typing.get_args(hint)
    if origin is typing.Literal:
        return _find_member(type_arguments, value)
    if origin is typing.Annotated or _is_union(origin):
        candidates = [item for item in type_arguments if item is not type(None)]
        is_ambiguous = _is_union(origin) and len(candidates) != 1
        if value is None or is_ambiguous:
            return value
        return _convert(candidates[0], value)
    if origin in _CONCRETE_ARRAY_TYPES and isinstance(value, list):
        item_type = _item_type(type_arguments)
        return origin(_convert(item_type, item) for item in value)
    if not isinstance(origin, type):
        return value
    if dataclasses.is_dataclass(origin) and isinstance(value, dict):
        return origin(**convert_arguments(origin, value))
    if issubclass(origin, enum.Enum):
        return origin(_find_member(origin, value))
    if issubclass(origin, PurePath):
        return origin(value)
    return value


def _find_member(members: Iterable[Any], value: Any) -> Any:
    """Return the member whose JSON form is `value`, or `value` itself if there is none."""
    for member in members:
        encoded = to_json_value(member, strict=False)
        if encoded == value and type(encoded) is type(value):  # In Python, 1 equals True.
            return member
    return value
