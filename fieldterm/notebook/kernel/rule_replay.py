"""The recipe that tries a copy of a rule on its cases. It never sees their recorded outcomes."""

from __future__ import annotations

import copy
import importlib
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from .build_worker import Build, finished
from .execution import describe_error
from .signatures import as_json


class Trial:
    """The rule that is being tried, as copies in the attempt's folder."""

    def __init__(self, rule: Path, checks: Path | None) -> None:
        self.rule = rule
        self.checks = checks
        """The accepted copy, if the checks are frozen by copy."""

    def load(self, file: str | os.PathLike[str] = "") -> ModuleType:
        """Run a Python file afresh: the rule, a file in the rule's folder, or `trial.checks`."""
        path = self.rule / file if self.rule.is_dir() else Path(file or self.rule)
        module = sys.modules[f"_trial_{path.stem}"] = ModuleType(f"_trial_{path.stem}")
        module.__file__ = str(path)
        # Not optimised, whatever the environment says: the checks are assertions.
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True, optimize=0), vars(module))
        return module


def replay_all(replay: Callable[..., Any], control: Any, build: Build) -> dict[str, Any]:
    inputs = build.inputs
    trial = Trial(Path(inputs.rule), inputs.checks and Path(inputs.checks))
    _import_the_copy(trial, inputs.live)
    outcomes: dict[str, Any] = {}
    for number, (name, case) in enumerate(inputs.cases.items()):
        build.progress(number / (len(inputs.cases) + 1), name)
        outcomes[name] = _tried(name, replay, trial, case)
    given = (control, trial) if callable(control) else (replay, trial, copy.deepcopy(control))
    return {"fixtures": outcomes, "control": _tried("the control", *given)}


def _tried(name: str, function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
    try:
        return {"outcome": json.loads(as_json(finished(function(*arguments)), exact=True))}
    except (Exception, SystemExit) as error:
        text, reason = describe_error(error)
        print(f"{name}:\n{text}", file=sys.stderr)
        if isinstance(error, AssertionError):
            return {"refused": str(error)[:300] or "an assertion failed"}
        return {"broke": reason}


def _import_the_copy(trial: Trial, live: list[str]) -> None:
    """A box that has imported the live rule must not have that tried in the candidate's place."""
    prefixes = tuple(path + os.sep for path in live)
    for name, module in list(sys.modules.items()):
        known = getattr(module, "__dict__", {})
        file = known.get("__file__") or next(iter(getattr(known.get("__path__"), "_path", ())), "")
        if file and (os.path.realpath(str(file)) + os.sep).startswith(prefixes):
            del sys.modules[name]
    rule, checks = trial.rule, trial.checks
    folders = [rule] * rule.is_dir() + [rule.parent] + ([checks.parent] if checks else [])
    sys.path[:0] = map(str, folders)
    sys.dont_write_bytecode = True
    importlib.invalidate_caches()
