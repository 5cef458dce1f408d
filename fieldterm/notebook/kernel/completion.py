"""Completion, signatures and look-up, by jedi. With no kernel, the engine calls this itself."""

from __future__ import annotations

import importlib.util
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .box_api import box_names

_MOST_COMPLETIONS = 200
_LONGEST_DOC = 4000
_one_at_a_time = threading.Lock()
lent: dict[str, str] = {}
"""Where the engine's jedi is, for a Python that has none."""


def _jedi() -> Any:
    for name, origin in lent.items():
        if name not in sys.modules and importlib.util.find_spec(name) is None:
            spec = importlib.util.spec_from_file_location(name, origin)
            assert spec and spec.loader
            sys.modules[name] = module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
    return importlib.import_module("jedi")


def suggest(
    unrun: list[str], live: dict[str, Any], code: str, line: int, column: int
) -> dict[str, Any] | None:
    """`unrun` is the code of ancestors that have no live names yet. None if jedi cannot say."""
    before = "".join(f"{source}\n" for source in unrun)
    place = line + before.count("\n"), column
    with _one_at_a_time:
        try:
            script = _script(before + code, live)
            found = script.complete(*place)
            shown = [c for c in found if c.get_completion_prefix_length() or c.name[0] != "_"]
            completions = [
                {"name": c.name, "typed": c.get_completion_prefix_length()}
                for c in shown[:_MOST_COMPLETIONS]
            ]
            return {"completions": completions, **_signature(script.get_signatures(*place))}
        except Exception:  # jedi fails in many ways on odd code, and typing must go on.
            return None


def look_up(unrun: list[str], live: dict[str, Any], symbol: str) -> dict[str, Any] | None:
    """What a dotted name stands for in the boxes, or else in the module that it begins with."""
    with _one_at_a_time:
        for lead in (unrun, [f"import {symbol.partition('.')[0]}"]):
            code = "\n".join([*lead, symbol])
            with suppress(Exception):
                for found in _script(code, live).infer()[:1]:
                    members = (c.name for c in _script(f"{code}.", live).complete())
                    public = [name for name in members if name[0] != "_"][:_MOST_COMPLETIONS]
                    about = {"kind": found.type, "name": found.full_name or found.name}
                    return {**about, "doc": found.docstring()[:_LONGEST_DOC], "members": public}
    return None


QUESTIONS: dict[str, Callable[..., dict[str, Any] | None]] = {
    "suggest": suggest,
    "look_up": look_up,
}


def _script(code: str, live: dict[str, Any]) -> Any:
    jedi = _jedi()
    jedi.settings.allow_unsafe_interpreter_executions = False  # Looking must run nothing.
    jedi.settings.case_insensitive_completion = False
    names = {**box_names(print, print, print), **live}  # Only looked at, so never called.
    return jedi.Interpreter(code, [names], project=_project(jedi))


def _project(jedi: Any) -> Any:
    """Not the working folder's: jedi would import the compiled modules that it finds there."""
    return jedi.Project(sys.prefix, smart_sys_path=False)


def _signature(calls: list[Any]) -> dict[str, str]:
    if not calls:
        return {}
    call = calls[0]
    parameter = call.params[call.index].to_string() if call.index is not None else ""
    return {"signature": call.to_string(), "parameter": parameter}
