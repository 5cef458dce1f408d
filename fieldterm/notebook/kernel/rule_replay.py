"""The build recipe that replays a copy of a rule on its fixtures.

It is given the fixtures' cases but never their recorded outcomes: the engine compares those.
"""

from __future__ import annotations

import copy
import importlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from .build_worker import Build, await_if_needed
from .execution import format_error
from .json_values import to_json_value

_MAX_REASON_CHARS = 300


class Trial:
    """The copy of a rule that is being replayed. It is public: see docs/rules.md."""

    def __init__(self, rule: Path, checks: Path | None) -> None:
        self.rule = rule
        self.checks = checks
        """The accepted copy of the checks, if they are frozen by `copy`."""

    def load(self, file: str | os.PathLike[str] = "") -> ModuleType:
        """Run a Python file afresh: the rule, a file in the rule's folder, or `trial.checks`."""
        path = self.rule / file if self.rule.is_dir() else Path(file or self.rule)
        module = ModuleType(f"_trial_{path.stem}")
        module.__file__ = str(path)
        sys.modules[module.__name__] = module
        # Never optimised, whatever the environment says, because the checks are assertions.
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True, optimize=0), vars(module))
        return module


def replay_rule(replay: Callable[..., Any], control: Any, build: Build) -> dict[str, Any]:
    """Replay every fixture and then the control, and return how each one ended."""
    inputs = build.inputs
    trial = Trial(Path(inputs.rule), inputs.checks and Path(inputs.checks))
    _forget_imported_modules(inputs.live)
    _add_to_import_path(trial)

    fixtures: dict[str, Any] = {}
    for index, (name, case) in enumerate(inputs.cases.items()):
        build.progress(index / (len(inputs.cases) + 1), name)
        fixtures[name] = _run_case(name, replay, trial, case)
    if callable(control):
        control_result = _run_case("the control", control, trial)
    else:
        control_result = _run_case("the control", replay, trial, copy.deepcopy(control))
    return {"fixtures": fixtures, "control": control_result}


def _run_case(name: str, function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
    """Return `outcome` on success, `refused` for a failed assertion, or `broke` for an error."""
    try:
        return {"outcome": to_json_value(await_if_needed(function(*arguments)), strict=True)}
    except (Exception, SystemExit) as error:
        traceback_text, summary = format_error(error)
        print(f"{name}:\n{traceback_text}", file=sys.stderr)
        if isinstance(error, AssertionError):
            return {"refused": str(error)[:_MAX_REASON_CHARS] or "an assertion failed"}
        return {"broke": summary}


def _forget_imported_modules(live_paths: list[str]) -> None:
    """Drop the live rule's modules, which a box may have imported, so that the copy is used."""
    prefixes = tuple(path + os.sep for path in live_paths)
    for name, module in list(sys.modules.items()):
        location = _module_location(module)
        if location and (os.path.realpath(str(location)) + os.sep).startswith(prefixes):
            del sys.modules[name]


def _module_location(module: object) -> object:
    """Return a module's file or a namespace package's folder, without triggering lazy imports."""
    attributes = getattr(module, "__dict__", {})
    if attributes.get("__file__"):
        return attributes["__file__"]
    namespace_folders = getattr(attributes.get("__path__"), "_path", ())
    return next(iter(namespace_folders), "")


def _add_to_import_path(trial: Trial) -> None:
    folders = [trial.rule.parent]
    if trial.rule.is_dir():
        folders.insert(0, trial.rule)
    if trial.checks:
        folders.append(trial.checks.parent)
    sys.path[:0] = map(str, folders)
    sys.dont_write_bytecode = True
    importlib.invalidate_caches()
