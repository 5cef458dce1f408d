"""Replays: builds that run a rule on its fixtures and its control."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import msgspec

from fieldterm.errors import FieldtermError
from fieldterm.files import write_atomically
from fieldterm.studies.declarations import DeclaredRule
from fieldterm.studies.fingerprints import same_json
from fieldterm.studies.rules.record import Fixture, FixtureResult, Mark, Replay
from fieldterm.studies.rules.source import COPIED_CHECKS
from fieldterm.studies.rules.state import RuleState
from fieldterm.studies.types import Attempt

LIVE_RULE = "live"
"""Takes the place of a candidate's id in a replay of the live rule."""


class ReplayPlan:
    """The plan for the stage `<rule>.replay`. Its methods are described in `Plan`."""

    version = "1"
    description = "Try the rule on its fixtures, and run the control."

    def __init__(self, declared: DeclaredRule, load_state: Callable[[], RuleState]) -> None:
        self.name = declared.name
        self.box = declared.box
        self.needs: list[str] = []
        self._load_state = load_state
        self._blocked_reason = ""
        self._fixtures: dict[str, Fixture] = {}

    def hash_inputs(self) -> dict[str, str]:
        state = self._load_state()
        self._blocked_reason = state.why_cannot_test()  # Found here, to read the files only once.
        return _replay_inputs(state)

    def blocked_reason(self) -> str:
        return self._blocked_reason

    def prepare(self, attempt: Attempt, folder: Path) -> dict[str, Any]:
        """Copy the rule into the attempt's folder, with the candidate's edits applied."""
        state = self._load_state()
        if _replay_inputs(state) != attempt.inputs:
            raise FieldtermError("the rule changed while the replay was starting")
        source = state.source
        candidate_id = attempt.inputs["candidate"]
        changed_files = {}
        if candidate_id != LIVE_RULE:
            changed_files = source.preview_edits(state.record.candidates[candidate_id].edits)
        rule_copy = source.copy_to(folder / "rule", changed_files)
        self._fixtures = state.record.fixtures
        values = {
            "rule": str(rule_copy),
            "checks": _write_accepted_checks(state, folder, rule_copy),
            "live": [str(path) for path in (source.path, source.checks_path) if path],
            "cases": {name: fixture.case for name, fixture in self._fixtures.items()},
        }
        return {"values": values, "paths": {}}

    def on_success(self, attempt: Attempt) -> None:
        """Replace the kernel's trials with a `Replay`, which compares them with the fixtures.

        Each trial has one key: `outcome`, `refused` (an assertion failed) or `broke` (it raised).
        """
        trials = attempt.result["fixtures"]
        control = attempt.result["control"]
        replay = Replay(
            fixtures={
                name: _compare(fixture, trials[name]) for name, fixture in self._fixtures.items()
            },
            control_failed="refused" in control,
            control=_describe_control(control),
        )
        counts = (f"{len(replay.fixtures_marked(mark))} {mark}" for mark in get_args(Mark))
        verdict = "failed, as it must" if replay.control_failed else "did NOT fail"
        attempt.result = msgspec.to_builtins(replay)
        attempt.message = f"{', '.join(counts)}; the control {verdict}"


def replay_result(attempt: Attempt) -> Replay | None:
    """Return the result of an attempt, if it is a replay that succeeded."""
    if attempt.state != "succeeded":
        return None
    try:
        return msgspec.convert(attempt.result, Replay)
    except msgspec.ValidationError:  # An ordinary stage had this name when the attempt ran.
        return None


def changed_fixtures(state: RuleState, attempt: Attempt) -> list[str]:
    """Return the fixtures whose new outcome a person could still approve from this replay.

    Approving one fixture does not outdate the replay for the others.
    """
    replay = replay_result(attempt)
    if replay is None or not replay.control_failed or attempt.inputs_moved:
        return []
    if set(state.changed_since(attempt.inputs)) - {"fixtures"}:
        return []
    fixtures = state.record.fixtures
    return [
        name
        for name in replay.fixtures_marked("changed")
        if name in fixtures and same_json(replay.fixtures[name].old, fixtures[name].outcome)
    ]


def _replay_inputs(state: RuleState) -> dict[str, str]:
    """A replay tests the candidate that was last chosen or, if that is outdated, the live rule."""
    candidate = state.record.candidates.get(state.record.tested)
    is_usable = candidate is not None and not state.changed_since(candidate.against)
    return state.hashes() | {"candidate": state.record.tested if is_usable else LIVE_RULE}


def _write_accepted_checks(state: RuleState, folder: Path, rule_copy: Path) -> str | None:
    """Write the accepted copy of the rule's file of checks, if it has one, and return its path."""
    source = state.source
    if source.checks_path is None:
        return None
    if source.checks_path.is_relative_to(source.path):
        path = rule_copy / source.checks_path.relative_to(source.path)
    else:
        path = folder / "checks" / source.checks_path.name
    write_atomically(path, state.read_blob(state.record.checks[COPIED_CHECKS]))
    return str(path)


def _compare(fixture: Fixture, trial: dict[str, Any]) -> FixtureResult:
    if "outcome" not in trial:
        return FixtureResult("held", why=trial.get("refused") or trial["broke"])
    if same_json(trial["outcome"], fixture.outcome):
        return FixtureResult("same")
    return FixtureResult("changed", old=fixture.outcome, new=trial["outcome"])


def _describe_control(trial: dict[str, Any]) -> str:
    if "refused" in trial:
        return f"refused by the checks: {trial['refused']}"
    if "broke" in trial:
        return f"broke: {trial['broke']}"
    return "passed the checks"
