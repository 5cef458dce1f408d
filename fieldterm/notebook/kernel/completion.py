"""Code completion and symbol look-up, with jedi.

The kernel calls these with the boxes' live variables. When no kernel is running, the engine imports
this module and calls them with source code alone.
"""

from __future__ import annotations

import importlib.util
import re
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .box_api import box_globals

_MAX_COMPLETIONS = 200
_MAX_DOCSTRING_CHARS = 4000
_MAX_DOCUMENTATION_CHARS = 100_000
_jedi_lock = threading.Lock()  # jedi is not thread-safe.
fallback_libraries: dict[str, str] = {}
"""The paths of the engine's own parso and jedi, for a Python that does not have them."""


def suggest(
    sources: list[str], variables: dict[str, Any], code: str, line: int, column: int
) -> dict[str, Any] | None:
    """Return the completions and the call signature at a cursor, or None if jedi fails.

    `variables` come from the ancestors that have run. `sources` is the code of the others.
    """
    prefix = "".join(f"{source}\n" for source in sources)
    line += prefix.count("\n")
    with _jedi_lock:
        try:
            script = _interpreter(prefix + code, variables)
            completions = _completions(script.complete(line, column))
            return {"completions": completions, **_signature(script.get_signatures(line, column))}
        except Exception:  # jedi fails in many ways on odd code, and typing must go on.
            return None


def documentation(
    sources: list[str], variables: dict[str, Any], code: str, line: int, column: int
) -> dict[str, Any] | None:
    """Return the docstring of the name at a cursor, or else of the call that the cursor is in."""
    current_line = "".join(code.split("\n")[line - 1 : line])
    # Inferring a variable's type from its code can take seconds, so a live value is asked first.
    attribute = _attribute_at(current_line, column)
    is_live = attribute.partition(".")[0] in variables
    if is_live and (found := _documentation([], variables, attribute, 1, len(attribute))):
        return found
    return _documentation(sources, variables, code, line, column)


def _attribute_at(line: str, column: int) -> str:
    """Return a name such as `frame.groupby`, up to the end of the word at the cursor, or ""."""
    rest_of_word = re.split(r"\W", line[column:], maxsplit=1)[0]
    found = re.search(r"(?<![\w.])\w+(?:\.\w+)+$", line[:column] + rest_of_word)
    return found[0] if found else ""


def _documentation(
    sources: list[str], variables: dict[str, Any], code: str, line: int, column: int
) -> dict[str, Any] | None:
    words = re.finditer(r"\b[^\W\d]\w*", "".join(code.split("\n")[line - 1 : line]))
    is_on_name = any(word.start() <= column <= word.end() for word in words)
    prefix = "".join(f"{source}\n" for source in sources)
    line += prefix.count("\n")
    with _jedi_lock, suppress(Exception):  # As in `suggest`.
        script = _interpreter(prefix + code, variables)
        names = script.infer(line, column) if is_on_name else []
        for name in [*names, *script.get_signatures(line, column)]:
            if text := name.docstring():
                return {
                    "name": name.full_name or name.name,
                    "text": text[:_MAX_DOCUMENTATION_CHARS],
                    **_place_if_undocumented(name),
                }
    return None


def _place_if_undocumented(name: Any) -> dict[str, Any]:
    if name.type not in ("function", "class") or name.docstring(raw=True):
        return {}
    path = name.module_path
    file = str(path) if path and path.is_file() else ""
    return {"undocumented": True, "file": file, "line": name.line or 0}


def look_up(sources: list[str], variables: dict[str, Any], symbol: str) -> dict[str, Any] | None:
    """Describe a dotted name. It is sought in the boxes first, and then as a module's member."""
    import_statement = f"import {symbol.partition('.')[0]}"
    with _jedi_lock:
        for preamble in (sources, [import_statement]):
            with suppress(Exception):  # As in `suggest`.
                if description := _describe_last_line("\n".join([*preamble, symbol]), variables):
                    return description
    return None


QUERIES: dict[str, Callable[..., dict[str, Any] | None]] = {
    "suggest": suggest,
    "documentation": documentation,
    "look_up": look_up,
}


def _completions(candidates: list[Any]) -> list[dict[str, Any]]:
    completions = []
    for candidate in candidates:
        typed = candidate.get_completion_prefix_length()
        if typed or not candidate.name.startswith("_"):  # A private name must be asked for.
            completions.append({"name": candidate.name, "typed": typed})
    return completions[:_MAX_COMPLETIONS]


def _signature(signatures: list[Any]) -> dict[str, str]:
    if not signatures:
        return {}
    signature = signatures[0]
    parameter = ""
    if signature.index is not None:
        parameter = signature.params[signature.index].to_string()
    return {"signature": signature.to_string(), "parameter": parameter}


def _describe_last_line(code: str, variables: dict[str, Any]) -> dict[str, Any] | None:
    definitions = _interpreter(code, variables).infer()
    if not definitions:
        return None
    definition = definitions[0]
    members = [member.name for member in _interpreter(f"{code}.", variables).complete()]
    public_members = [name for name in members if not name.startswith("_")]
    return {
        "kind": definition.type,
        "name": definition.full_name or definition.name,
        "doc": definition.docstring()[:_MAX_DOCSTRING_CHARS],
        "members": public_members[:_MAX_COMPLETIONS],
    }


def _interpreter(code: str, variables: dict[str, Any]) -> Any:
    jedi = _import_jedi()
    jedi.settings.allow_unsafe_interpreter_executions = False  # Completion must run no box code.
    jedi.settings.case_insensitive_completion = False
    # jedi only inspects the box functions, so `print` can stand in for their callbacks.
    namespace = {**box_globals(print, print, print), **variables}
    # The project is not the working folder: jedi would import the compiled modules found there.
    project = jedi.Project(sys.prefix, smart_sys_path=False)
    return jedi.Interpreter(code, [namespace], project=project)


def _import_jedi() -> Any:
    for name, path in fallback_libraries.items():
        if name not in sys.modules and importlib.util.find_spec(name) is None:
            spec = importlib.util.spec_from_file_location(name, path)
            assert spec and spec.loader
            module = importlib.util.module_from_spec(spec)
            sys.modules[name] = module
            spec.loader.exec_module(module)
    return importlib.import_module("jedi")
