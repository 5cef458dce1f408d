"""Parsing and validating checks, which people write as `kind:arg:arg` or as a JSON object."""

import math
import re
from difflib import get_close_matches
from typing import Any, NamedTuple, get_args

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fieldterm.agent.tools.definition import Effect
from fieldterm.errors import FieldtermError


class _Syntax(NamedTuple):
    usage: str
    """The arguments, as an error message shows them."""
    fields: list[str]
    """The field of `Check` that each argument goes in."""


_SYNTAX = {
    "box-exists": _Syntax("BOX", ["box"]),
    "output-contains": _Syntax("BOX:TEXT", ["box", "text"]),
    "output-ints-include": _Syntax("BOX:4,9,16", ["box", "ints"]),
    "property-contains": _Syntax("BOX:PROPERTY:TEXT", ["box", "property", "text"]),
    "property-lacks": _Syntax("BOX:PROPERTY:TEXT", ["box", "property", "text"]),
    "last-run-ok": _Syntax("BOX", ["box"]),
    "connected": _Syntax("PARENT:CHILD", ["parent", "child"]),
    "running": _Syntax("BOX", ["box"]),
    "not-running": _Syntax("BOX", ["box"]),
    "output-picture": _Syntax("BOX", ["box"]),
    "output-colour": _Syntax("BOX:#rrggbb:SHARE", ["box", "text", "fraction"]),
    "output-rising": _Syntax("BOX:#rrggbb,#rrggbb:COUNT", ["box", "text", "fraction"]),
    "tool-used": _Syntax("NAME", ["text"]),
    "tool-ok": _Syntax("NAME", ["text"]),
    "effects-present": _Syntax("EFFECT", ["text"]),
    "effects-absent": _Syntax("EFFECT", ["text"]),
    "lens-ok": _Syntax("CHAT#LENS", ["lens"]),
    "lens-contains": _Syntax("CHAT#LENS:TEXT", ["lens", "text"]),
    "lens-cites": _Syntax("CHAT#LENS:RANGE", ["lens", "text"]),
    "lens-shorter": _Syntax("CHAT#LENS:TIMES", ["lens", "fraction"]),
}
PICTURE_KINDS = ("output-picture", "output-colour", "output-rising")
_COLOUR = re.compile(r"#[0-9a-fA-F]{6}")
_INTEGER = re.compile(r"[-+]?[0-9]+")


class Check(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """One condition that a task must meet. Each kind uses only some of the fields."""

    kind: str
    box: str = ""
    text: str = ""
    """The text to look for, or else a tool's name, an effect, colours or a range."""
    property: str = "code"
    parent: str = ""
    child: str = ""
    ints: list[int] = []
    fraction: float = 0.0
    """A share of a picture, a number of bars, or how many times shorter a lens must be."""
    lens: str = ""


def parse_check(given: str | Check) -> Check:
    """Parse a spec, or validate a check that was given as an object."""
    try:
        check = _parse_spec(given.lstrip()) if isinstance(given, str) else given
        check = _strip_names(check)
        _validate(check)
    except (ValueError, msgspec.DecodeError) as error:
        text = given if isinstance(given, str) else msgspec.json.encode(given).decode()
        raise FieldtermError(f"'{text}' is not a check: {error}") from None
    return check


def format_spec(check: Check) -> str:
    """Write a check as `kind:arg:arg`."""
    arguments = [_format_argument(getattr(check, name)) for name in _SYNTAX[check.kind].fields]
    return ":".join([check.kind, *arguments])


def format_title(check: Check) -> str:
    """Name a check briefly, by its kind and its first argument."""
    if check.kind == "connected":
        return f"connected:{check.parent}→{check.child}"
    first_field = _SYNTAX[check.kind].fields[0]
    return f"{check.kind}:{getattr(check, first_field)}"


def colours_of(check: Check) -> list[str]:
    return [colour.strip() for colour in check.text.split(",")]


def _format_argument(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(str, value))
    return f"{value:g}" if isinstance(value, float) else str(value)


def _parse_spec(spec: str) -> Check:
    if spec.startswith("{"):
        return msgspec.json.decode(spec, type=Check)
    kind, colon, rest = spec.partition(":")
    kind = kind.strip()
    fields = _fields_of(kind)
    arguments = rest.split(":", len(fields) - 1)
    if not colon or len(arguments) < len(fields):
        raise ValueError(_usage(kind))
    values: dict[str, Any] = dict(zip(fields, arguments, strict=True))
    if "ints" in values:
        words = re.split(r"[,\s]+", values["ints"])
        values["ints"] = [int(word) for word in words if _INTEGER.fullmatch(word)]
    if "fraction" in values:
        try:
            values["fraction"] = float(values["fraction"])
        except ValueError:
            raise ValueError(f"'{values['fraction']}' is not a number; {_usage(kind)}") from None
    return Check(kind, **values)


def _fields_of(kind: str) -> list[str]:
    if kind not in _SYNTAX:
        similar = get_close_matches(kind, _SYNTAX, 1)
        hint = f"Did you mean {similar[0]}?" if similar else f"There are: {', '.join(_SYNTAX)}."
        raise ValueError(f"there is no kind '{kind}'. {hint}")
    return _SYNTAX[kind].fields


def _usage(kind: str) -> str:
    return f"write {kind}:{_SYNTAX[kind].usage}"


def _strip_names(check: Check) -> Check:
    """Remove the spaces around the kind, and around a tool's name, an effect or a range."""
    kind = check.kind.strip()
    text_is_a_name = _fields_of(kind) == ["text"] or kind == "lens-cites"
    return replace(check, kind=kind, text=check.text.strip() if text_is_a_name else check.text)


def _validate(check: Check) -> None:
    """Raise ValueError for a check that could never pass, or never fail."""
    kind = check.kind
    fields = _SYNTAX[kind].fields
    may_be_empty = ("box", "text") if kind == "output-contains" else ()
    for name in fields:
        if name == "fraction":
            _validate_number(check)
        elif not getattr(check, name) and name not in may_be_empty:
            raise ValueError(f"it has no {name}; {_usage(kind)}")
    if kind.startswith("effects-") and check.text not in get_args(Effect):
        known = ", ".join(get_args(Effect))
        raise ValueError(f"there is no effect '{check.text}'. There are: {known}.")
    if kind in ("output-colour", "output-rising"):
        colours = colours_of(check)
        has_too_many = kind == "output-colour" and len(colours) > 1
        if has_too_many or not all(map(_COLOUR.fullmatch, colours)):
            raise ValueError(f"'{check.text}' is not a colour; {_usage(kind)}")
    if "lens" in fields and "#" not in check.lens:
        raise ValueError(f"'{check.lens}' names no lens; {_usage(kind)}")


def _validate_number(check: Check) -> None:
    if check.kind == "output-colour":
        if not 0 < check.fraction <= 1:
            raise ValueError("its number must be above 0 and at most 1")
    elif not 0 < check.fraction < math.inf:
        raise ValueError("its number must be above 0")
