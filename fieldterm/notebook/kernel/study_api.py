"""`build_runner` and `qualified_source`. See docs/studies.md and docs/rules.md."""

from __future__ import annotations

import inspect
import json
import os
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from .agent_api import Function, Tell, checked_name, offer_to_engine
from .build_worker import Build, gated
from .rule_replay import replay_all
from .signatures import as_json

_NAME = r"[A-Za-z]\w{0,39}"
_FIXTURE_NAME = r"\w[\w .-]{0,63}"
_FROZEN = "frozen is {'after': MARKER}, {'except': [FILE, …]} or {'copy': FILE}"


def _exactly(value: Any, what: str) -> Any:
    """A repr, which may hold an address, would make a fingerprint that never stays the same."""
    try:
        return json.loads(as_json(value, exact=True))
    except (TypeError, ValueError) as error:
        raise TypeError(f"{what} must be made of JSON values: {error}") from None


def _names(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else [os.fspath(name) for name in given]


class BuildRunner:
    """Named stages. Declaring one builds nothing: start it from the workspace, or by the agent."""

    def __init__(self, tell: Tell, name: str) -> None:
        self._tell, self.name = tell, checked_name(name, _NAME)

    def stage(
        self,
        function: Function | None = None,
        *,
        name: str = "",
        inputs: Mapping[str, Any] | None = None,
        needs: Iterable[str] = (),
        version: int | str = 1,
        gate: Function | None = None,
    ) -> Function:
        """`function(build)` is the recipe. An input is a JSON value, or a Path to fingerprint.

        Raise `version` when the recipe changes. `gate(result)` rejects by False or by a reason.
        """
        given = dict(inputs or {})
        paths = {str(k): _path(v) for k, v in given.items() if isinstance(v, os.PathLike)}
        values = {str(k): _exactly(v, f"input {k}") for k, v in given.items() if k not in paths}
        needed = [need if "." in need else f"{self.name}.{need}" for need in _names(needs)]
        if not (gate is None or callable(gate)):
            raise TypeError(f"a gate is a function, not {gate!r}")

        def register(function: Function) -> Function:
            if not callable(function):
                raise TypeError("write @study.stage or @study.stage(name=…) above a function")
            full = f"{self.name}.{checked_name(name or function.__name__, _NAME)}"
            declared = {"version": str(version), "paths": paths, "values": values, "needs": needed}
            declared["description"] = (inspect.getdoc(function) or "").partition("\n")[0]
            recipe = partial(_with_values, values, partial(gated, function, gate))
            offer_to_engine(self._tell, "stage", recipe, 1, name=full, declared=declared)
            return function

        return register if function is None else register(function)


def _with_values(values: dict[str, Any], recipe: Function, build: Build) -> Any:
    """The engine keeps only their hashes, since one may be a key."""
    build.inputs.update(values)
    return recipe(build)


def _path(given: str | os.PathLike[str]) -> str:
    if "\0" in (path := os.fspath(given)) or not path:
        raise ValueError(f"{path!r} is not a path")
    return path


def _freezing(frozen: Any) -> dict[str, Any]:
    if not (isinstance(frozen, Mapping) and len(frozen) == 1):
        raise ValueError(_FROZEN)
    ((way, given),) = frozen.items()
    if way == "after" and isinstance(given, str) and len(given.strip().splitlines()) == 1:
        return {"marker": given.strip()}
    if way == "except" and given:
        return {"editable": _names(given)}
    if way == "copy" and given:
        return {"checks": _path(given)}
    raise ValueError(_FROZEN)


def study_names(tell: Tell) -> dict[str, Any]:
    def build_runner(name: str) -> BuildRunner:
        """A study: long builds in stages, which run in the background and keep their history."""
        return BuildRunner(tell, name)

    def qualified_source(
        name: str,
        rule: str | os.PathLike[str],
        *,
        frozen: Mapping[str, Any],
        fixtures: Mapping[str, Mapping[str, Any]] | None = None,
        control: Any,
        replay: Function,
    ) -> None:
        """Let the agent change a rule (a file or a folder) only in ways that keep its cases.

        `replay(trial, case)` gives a case's outcome, or fails an assertion. `control` is a case,
        or a function of the trial, that must fail one. A fixture is `{"case": …, "outcome": …}`.
        """
        if not callable(replay):
            raise TypeError(f"replay is a function of a trial and a case, not {replay!r}")
        seeds = _exactly(dict(fixtures or {}), "fixtures")
        for key, seed in seeds.items():
            checked_name(key, _FIXTURE_NAME)
            if not isinstance(seed, dict) or seed.keys() != {"case", "outcome"}:
                raise ValueError(f"the fixture {key!r} must be {{'case': …, 'outcome': …}}")
        declared = {"path": _path(rule), "seeds": seeds, **_freezing(frozen)}
        declared["control"] = None if callable(control) else _exactly(control, "control")
        recipe = partial(gated, partial(replay_all, replay, control), None)
        called = f"{checked_name(name, _NAME)}.replay"
        offer_to_engine(tell, "rule", recipe, 1, name=called, declared=declared)

    return {"build_runner": build_runner, "qualified_source": qualified_source}
