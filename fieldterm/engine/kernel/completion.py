"""Completion and signature help, by jedi. The engine calls this too, while there is no kernel."""

from __future__ import annotations

import importlib.util
import sys
import threading
from typing import Any

from .box_api import box_names

_MOST_COMPLETIONS = 200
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
    unrun: list[str], code: str, line: int, column: int, live: dict[str, Any]
) -> dict[str, Any] | None:
    """`unrun` is the code of ancestors that have no live names yet. None if jedi cannot say."""
    before = "".join(f"{source}\n" for source in unrun)
    place = line + before.count("\n"), column
    with _one_at_a_time:
        try:
            jedi = _jedi()
            jedi.settings.allow_unsafe_interpreter_executions = False  # Typing must run nothing.
            jedi.settings.case_insensitive_completion = False
            names = {**box_names(print, print), **live}  # Only looked at, so never called.
            script = jedi.Interpreter(before + code, [names], project=_project(jedi))
            found = script.complete(*place)
            shown = [c for c in found if c.get_completion_prefix_length() or c.name[0] != "_"]
            completions = [
                {"name": c.name, "typed": c.get_completion_prefix_length()}
                for c in shown[:_MOST_COMPLETIONS]
            ]
            return {"completions": completions, **_signature(script.get_signatures(*place))}
        except Exception:  # jedi fails in many ways on odd code, and typing must go on.
            return None


def _project(jedi: Any) -> Any:
    """Not the working folder's: jedi would import the compiled modules that it finds there."""
    return jedi.Project(sys.prefix, smart_sys_path=False)


def _signature(calls: list[Any]) -> dict[str, str]:
    if not calls:
        return {}
    call = calls[0]
    parameter = call.params[call.index].to_string() if call.index is not None else ""
    return {"signature": call.to_string(), "parameter": parameter}
