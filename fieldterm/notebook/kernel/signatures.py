"""A JSON Schema from a function's signature and docstring, and values between JSON and Python."""

from __future__ import annotations

import collections.abc
import dataclasses
import enum
import inspect
import json
import re
import typing
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

_SIMPLE = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
_JSON_TYPES = {**_SIMPLE, list: "array", dict: "object"}
_LISTS = (list, tuple, set, frozenset, collections.abc.Sequence, collections.abc.Iterable)
_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def schema_of(function: Callable[..., Any]) -> dict[str, Any]:
    """A parameter is described by `Annotated`, or by a `name: words` line in the docstring."""
    types, doc = _types(function), inspect.getdoc(function) or ""
    properties, required, takes_any = {}, [], False
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.POSITIONAL_ONLY:
            raise TypeError(f"a tool is called with named arguments, and '{name}' takes no name")
        takes_any |= parameter.kind is parameter.VAR_KEYWORD
        if parameter.kind not in _NAMED:
            continue
        properties[name] = schema = _schema(types.get(name, Any), ())
        if said := re.search(rf"^\s*(?::param )?{name}(?: \(.*?\))?: (.+)", doc, re.MULTILINE):
            schema.setdefault("description", said[1])
        if parameter.default is parameter.empty:
            required.append(name)
        elif type(parameter.default) in (str, bool, int):
            schema["default"] = parameter.default
    shape = {"properties": properties, "required": required, "additionalProperties": takes_any}
    return {"type": "object", **shape}


def converted(function: Callable[..., Any], arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments as the types that the function names."""
    types = _types(function)
    return {name: _as_type(types.get(name, Any), value) for name, value in arguments.items()}


def as_json(value: Any, exact: bool) -> str:
    """Unless `exact`, what JSON cannot hold is given as text."""
    if exact:
        _refuse_other_keys(value)
        return json.dumps(value, allow_nan=False, ensure_ascii=False)
    try:
        return json.dumps(value, default=_plain, allow_nan=False, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError):
        return json.dumps(repr(value), ensure_ascii=False)


def _refuse_other_keys(value: Any) -> None:
    """JSON would turn them into strings without a word."""
    if isinstance(value, dict) and not all(isinstance(key, str) for key in value):
        raise TypeError("the keys of a saved dict must be strings")
    if isinstance(value, (dict, list, tuple)):
        for item in value.values() if isinstance(value, dict) else value:
            _refuse_other_keys(item)


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    if isinstance(value, (set, frozenset)):
        return list(value)
    if isinstance(value, enum.Enum):
        return value.value
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _types(holder: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(holder, include_extras=True)
    except (NameError, TypeError):  # A name in quotes that is not defined.
        return dict(getattr(holder, "__annotations__", {}))


def _is_union(origin: Any) -> bool:
    return origin is typing.Union or getattr(origin, "__name__", "") == "UnionType"


def _schema(kind: Any, within: tuple[Any, ...]) -> dict[str, Any]:
    origin, parts = typing.get_origin(kind) or kind, typing.get_args(kind)
    if origin is typing.Annotated:
        words = [part for part in parts[1:] if isinstance(part, str)]
        return {**_schema(parts[0], within), **({"description": words[0]} if words else {})}
    if origin is typing.Literal:
        return _enum_schema(parts)
    if _is_union(origin):
        return {"anyOf": [_schema(part, within) for part in parts]}
    if not isinstance(origin, type) or origin in within:
        return {}
    if origin in _SIMPLE or issubclass(origin, PurePath):
        return {"type": _SIMPLE.get(origin, "string")}
    if issubclass(origin, enum.Enum):
        return _enum_schema(origin)
    if origin in _LISTS:
        alike = len(set(parts) - {Ellipsis}) == 1
        return {"type": "array", "items": _schema(parts[0], within) if alike else {}}
    if dataclasses.is_dataclass(origin) or hasattr(origin, "__required_keys__"):
        fields = {name: _schema(t, (*within, origin)) for name, t in _types(origin).items()}
        return {"type": "object", "properties": fields}
    return {"type": "object"} if issubclass(origin, collections.abc.Mapping) else {}


def _enum_schema(members: collections.abc.Iterable[Any]) -> dict[str, Any]:
    """Some providers refuse a whole request if one `enum` in it has no `type`."""
    by_type: dict[str, list[Any]] = {}
    for value in map(_json_value, members):
        by_type.setdefault(_JSON_TYPES[type(value)], []).append(value)
    choices = [{"type": name, "enum": values} for name, values in by_type.items()]
    if not choices:
        raise TypeError("a tool's parameter is an Enum with no members")
    return choices[0] if len(choices) == 1 else {"anyOf": choices}


def _json_value(member: Any) -> Any:
    return json.loads(as_json(member, exact=False))


def _as_type(kind: Any, value: Any) -> Any:
    origin, parts = typing.get_origin(kind) or kind, typing.get_args(kind)
    if origin is typing.Literal:
        return _member_for(parts, value)
    if origin is typing.Annotated or _is_union(origin):
        others = [part for part in parts if part is not type(None)]
        only_one = origin is typing.Annotated or len(others) == 1
        return _as_type(others[0], value) if only_one and value is not None else value
    if origin in (list, tuple, set, frozenset) and isinstance(value, list):
        each = parts[0] if len(set(parts) - {Ellipsis}) == 1 else Any
        return origin(_as_type(each, item) for item in value)
    if isinstance(origin, type) and dataclasses.is_dataclass(origin) and isinstance(value, dict):
        return origin(**converted(origin, value))
    if isinstance(origin, type) and issubclass(origin, (enum.Enum, PurePath)):
        return origin(_member_for(origin, value) if issubclass(origin, enum.Enum) else value)
    return value


def _member_for(members: collections.abc.Iterable[Any], value: Any) -> Any:
    for member in members:
        written = _json_value(member)
        if written == value and type(written) is type(value):  # In Python, 1 equals True.
            return member
    return value
