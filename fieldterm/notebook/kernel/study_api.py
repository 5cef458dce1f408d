"""`build_runner` and `qualified_source`, with which a box declares stages and guarded rules.

These names are public: see docs/studies.md and docs/rules.md.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from .build_worker import Build, run_stage
from .json_values import to_json_value
from .registration import Function, SendMessage, docstring_summary, register_function, validate_name
from .rule_replay import replay_rule

_NAME_PATTERN = r"[A-Za-z]\w{0,39}"
_FIXTURE_NAME_PATTERN = r"\w[\w .-]{0,63}"
_FROZEN_USAGE = "frozen is {'after': MARKER}, {'except': [FILE, …]} or {'copy': FILE}"
_UNUSED_TIMEOUT = 1  # Every registration has a timeout, but a build runs until it ends.


class BuildRunner:
    """A study's stages. Declaring one builds nothing: a person or the agent starts the build."""

    def __init__(self, send: SendMessage, name: str) -> None:
        self._send = send
        self.name = validate_name(name, _NAME_PATTERN)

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
        """Declare a stage, which `function(build)` builds.

        An input is a JSON value, or a Path whose contents are fingerprinted. Raise `version` when
        the function changes. `gate(result)` rejects a result by returning False or a reason.
        """
        paths, values = _split_inputs(inputs or {})
        needed_stages = [need if "." in need else f"{self.name}.{need}" for need in _as_list(needs)]
        if not (gate is None or callable(gate)):
            raise TypeError(f"a gate is a function, not {gate!r}")

        def register(function: Function) -> Function:
            if not callable(function):
                raise TypeError("write @study.stage or @study.stage(name=…) above a function")
            stage_name = validate_name(name or function.__name__, _NAME_PATTERN)

            def recipe(build: Build) -> dict[str, str]:
                # The engine keeps only hashes of the values, since one of them may be a secret.
                build.inputs.update(values)
                return run_stage(function, gate, build)

            declared = {
                "version": str(version),
                "paths": paths,
                "values": values,
                "needs": needed_stages,
                "description": docstring_summary(function),
            }
            full_name = f"{self.name}.{stage_name}"
            register_function(
                self._send, "stage", recipe, _UNUSED_TIMEOUT, name=full_name, declared=declared
            )
            return function

        return register if function is None else register(function)


def study_globals(send: SendMessage) -> dict[str, Any]:
    """Return this module's global names for box code."""

    def build_runner(name: str) -> BuildRunner:
        """Declare a study: long builds in stages, which run in the background and are recorded."""
        return BuildRunner(send, name)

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

        `replay(trial, case)` returns a case's outcome, or fails an assertion. `control` is a case,
        or a function of the trial, that must fail one. A fixture is `{"case": …, "outcome": …}`.
        """
        if not callable(replay):
            raise TypeError(f"replay is a function of a trial and a case, not {replay!r}")
        seeds = _validate_fixtures(fixtures or {})
        declared = {"path": _validate_path(rule), "seeds": seeds, **_parse_frozen(frozen)}
        declared["control"] = None if callable(control) else _require_json(control, "control")
        recipe = partial(run_stage, partial(replay_rule, replay, control), None)
        stage_name = f"{validate_name(name, _NAME_PATTERN)}.replay"
        register_function(send, "rule", recipe, _UNUSED_TIMEOUT, name=stage_name, declared=declared)

    return {"build_runner": build_runner, "qualified_source": qualified_source}


def _split_inputs(inputs: Mapping[str, Any]) -> tuple[dict[str, str], dict[str, Any]]:
    """Separate a stage's inputs into paths and JSON values."""
    paths = {}
    values = {}
    for name, value in dict(inputs).items():
        if isinstance(value, os.PathLike):
            paths[str(name)] = _validate_path(value)
        else:
            values[str(name)] = _require_json(value, f"input {name}")
    return paths, values


def _validate_fixtures(fixtures: Mapping[str, Any]) -> dict[str, Any]:
    validated: dict[str, Any] = _require_json(dict(fixtures), "fixtures")
    for name, fixture in validated.items():
        validate_name(name, _FIXTURE_NAME_PATTERN)
        if not isinstance(fixture, dict) or fixture.keys() != {"case", "outcome"}:
            raise ValueError(f"the fixture {name!r} must be {{'case': …, 'outcome': …}}")
    return validated


def _parse_frozen(frozen: Any) -> dict[str, Any]:
    """Translate the `frozen` argument, which says where a rule's checks are, for the engine."""
    if not (isinstance(frozen, Mapping) and len(frozen) == 1):
        raise ValueError(_FROZEN_USAGE)
    ((mode, value),) = frozen.items()
    if mode == "after" and isinstance(value, str) and len(value.strip().splitlines()) == 1:
        return {"marker": value.strip()}
    if mode == "except" and value:
        return {"editable": _as_list(value)}
    if mode == "copy" and value:
        return {"checks": _validate_path(value)}
    raise ValueError(_FROZEN_USAGE)


def _require_json(value: Any, label: str) -> Any:
    """Refuse other values: their repr may hold a memory address, so no fingerprint would last."""
    try:
        return to_json_value(value, strict=True)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{label} must be made of JSON values: {error}") from None


def _validate_path(value: str | os.PathLike[str]) -> str:
    path = os.fspath(value)
    if not path or "\0" in path:
        raise ValueError(f"{path!r} is not a path")
    return path


def _as_list(names: Iterable[str]) -> list[str]:
    if isinstance(names, str):
        return [names]
    return [os.fspath(name) for name in names]
