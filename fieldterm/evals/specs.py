"""Checks as people write them: `kind:arg:arg`, or an object."""

import math
import re
from difflib import get_close_matches
from typing import Any, get_args

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from fieldterm.agent.tools.definition import Effect
from fieldterm.errors import FieldtermError

# For each kind, how it is written, and the fields that its arguments go in.
_KINDS = {
    "box-exists": ("BOX", "box"),
    "output-contains": ("BOX:TEXT", "box text"),
    "output-ints-include": ("BOX:4,9,16", "box ints"),
    "property-contains": ("BOX:PROPERTY:TEXT", "box property text"),
    "property-lacks": ("BOX:PROPERTY:TEXT", "box property text"),
    "last-run-ok": ("BOX", "box"),
    "connected": ("PARENT:CHILD", "parent child"),
    "running": ("BOX", "box"),
    "not-running": ("BOX", "box"),
    "output-picture": ("BOX", "box"),
    "output-colour": ("BOX:#rrggbb:SHARE", "box text fraction"),
    "output-rising": ("BOX:#rrggbb,#rrggbb:COUNT", "box text fraction"),
    "tool-used": ("NAME", "text"),
    "tool-ok": ("NAME", "text"),
    "effects-present": ("EFFECT", "text"),
    "effects-absent": ("EFFECT", "text"),
    "lens-ok": ("CHAT#LENS", "lens"),
    "lens-contains": ("CHAT#LENS:TEXT", "lens text"),
    "lens-cites": ("CHAT#LENS:RANGE", "lens text"),
    "lens-shorter": ("CHAT#LENS:TIMES", "lens fraction"),
}
PICTURE_KINDS = ("output-picture", "output-colour", "output-rising")
_COLOUR = re.compile(r"#[0-9a-fA-F]{6}")


class Check(Struct, omit_defaults=True, forbid_unknown_fields=True):
    kind: str
    box: str = ""
    text: str = ""
    property: str = "code"
    parent: str = ""
    child: str = ""
    ints: list[int] = []
    fraction: float = 0.0
    lens: str = ""


def spec_of(check: Check) -> str:
    def written(value: object) -> str:
        if isinstance(value, list):
            return ",".join(map(str, value))
        return f"{value:g}" if isinstance(value, float) else str(value)

    fields = _KINDS[check.kind][1].split()
    return ":".join([check.kind, *(written(getattr(check, name)) for name in fields)])


def title_of(check: Check) -> str:
    if check.kind == "connected":
        return f"connected:{check.parent}→{check.child}"
    return f"{check.kind}:{getattr(check, _KINDS[check.kind][1].split()[0])}"


def colours_of(check: Check) -> list[str]:
    return [colour.strip() for colour in check.text.split(",")]


def parse_check(given: str | Check) -> Check:
    try:
        return _sound(_read(given.lstrip()) if isinstance(given, str) else given)
    except (ValueError, msgspec.DecodeError) as error:
        named = given if isinstance(given, str) else msgspec.json.encode(given).decode()
        raise FieldtermError(f"'{named}' is not a check: {error}") from None


def _read(spec: str) -> Check:
    if spec.startswith("{"):
        return msgspec.json.decode(spec, type=Check)
    kind, colon, rest = spec.partition(":")
    fields = _fields(kind := kind.strip())
    if not colon or len(arguments := rest.split(":", len(fields) - 1)) < len(fields):
        raise ValueError(_usage(kind))
    values: dict[str, Any] = dict(zip(fields, arguments, strict=True))
    if "ints" in values:
        words = re.split(r"[,\s]+", values["ints"])
        values["ints"] = [int(word) for word in words if re.fullmatch(r"[-+]?[0-9]+", word)]
    if "fraction" in values:
        try:
            values["fraction"] = float(values["fraction"])
        except ValueError:
            raise ValueError(f"'{values['fraction']}' is no number; {_usage(kind)}") from None
    return Check(kind, **values)


def _fields(kind: str) -> list[str]:
    if kind not in _KINDS:
        near = get_close_matches(kind, _KINDS, 1)
        hint = f"Did you mean {near[0]}?" if near else f"There are: {', '.join(_KINDS)}."
        raise ValueError(f"there is no kind '{kind}'. {hint}")
    return _KINDS[kind][1].split()


def _usage(kind: str) -> str:
    return f"write {kind}:{_KINDS[kind][0]}"


def _sound(check: Check) -> Check:
    """One that could never fail, or never pass, is refused."""
    fields = _fields(kind := check.kind.strip())
    is_a_name = fields == ["text"] or kind == "lens-cites"
    check = replace(check, kind=kind, text=check.text.strip() if is_a_name else check.text)
    may_be_empty = ("box", "text") if kind == "output-contains" else ()
    for name in fields:
        if name == "fraction":
            most = 1 if kind == "output-colour" else math.inf
            if not (0 < check.fraction <= most and math.isfinite(check.fraction)):
                raise ValueError(f"its number must be above 0{' and at most 1' * (most == 1)}")
        elif not getattr(check, name) and name not in may_be_empty:
            raise ValueError(f"it has no {name}; {_usage(kind)}")
    if kind.startswith("effects-") and check.text not in get_args(Effect):
        known = ", ".join(get_args(Effect))
        raise ValueError(f"there is no effect '{check.text}'. There are: {known}.")
    if kind in ("output-colour", "output-rising"):
        colours = colours_of(check)
        if not all(map(_COLOUR.fullmatch, colours)) or (kind == "output-colour" and colours[1:]):
            raise ValueError(f"'{check.text}' is no colour; {_usage(kind)}")
    if "lens" in fields and "#" not in check.lens:
        raise ValueError(f"'{check.lens}' names no lens; {_usage(kind)}")
    return check
