"""A rule's replay as a stage of a study, and the marks that it gives."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from fieldterm.files import write_atomically
from fieldterm.studies.declarations import DeclaredRule
from fieldterm.studies.fingerprints import hash_of
from fieldterm.studies.rules.record import Fixture, Mark, Replay
from fieldterm.studies.rules.source import COPY
from fieldterm.studies.rules.state import RuleState

LIVE = "live"


def subject(state: RuleState) -> str:
    """The candidate that was last tested, while it still fits; or else the live rule."""
    candidate = state.record.candidates.get(tested := state.record.tested)
    return tested if candidate and not state.moved_since(candidate.against) else LIVE


def replay_of(attempt: p.Attempt) -> Replay | None:
    try:
        return msgspec.convert(attempt.result, Replay) if attempt.state == "succeeded" else None
    except msgspec.ValidationError:  # From when a plain stage had this name.
        return None


class ReplayPlan:
    version, description = "1", "Try the rule on its fixtures, and run the control."

    def __init__(self, declared: DeclaredRule, read: Callable[[], RuleState]) -> None:
        self.name, self.box, self.needs, self._read = declared.name, declared.box, list[str](), read
        self._refusal = ""
        self._fixtures: dict[str, Fixture] = {}

    def inputs(self) -> dict[str, str]:
        state = self._read()
        self._refusal = state.refusal()
        return state.hashes() | {"candidate": subject(state)}

    def refusal(self) -> str:
        return self._refusal

    def prepare(self, attempt: p.Attempt, folder: Path) -> dict[str, Any]:
        state = self._read()
        if state.hashes() | {"candidate": (tried := subject(state))} != attempt.inputs:
            raise FieldtermError("the rule changed just then")
        source, record, checks = state.source, state.record, None
        changed = source.edited(record.candidates[tried].edits) if tried != LIVE else {}
        rule = source.copy_to(folder / "rule", changed)
        if source.checks:
            is_inside = source.checks.is_relative_to(source.path)
            inside = source.checks.relative_to(source.path) if is_inside else None
            checks = rule / inside if inside else folder / "checks" / source.checks.name
            write_atomically(checks, state.blob(record.checks[COPY]))
        self._fixtures = record.fixtures
        values = {
            "rule": str(rule),
            "checks": checks and str(checks),
            "live": [str(path) for path in (source.path, source.checks) if path],
            "cases": {name: fixture.case for name, fixture in record.fixtures.items()},
        }
        return {"values": values, "paths": {}}

    def conclude(self, attempt: p.Attempt) -> None:
        tried, control = attempt.result["fixtures"], attempt.result["control"]
        marks = {name: _mark(fixture, tried[name]) for name, fixture in self._fixtures.items()}
        if "refused" in control:
            words = f"refused by the checks: {control['refused']}"
        else:
            words = f"broke: {control['broke']}" if "broke" in control else "passed the checks"
        replay = Replay(marks, "refused" in control, words)
        counts = (f"{len(replay.marked(m))} {m}" for m in ("same", "changed", "held"))
        verdict = "failed, as it must" if replay.control_failed else "did NOT fail"
        attempt.result = msgspec.to_builtins(replay)
        attempt.message = f"{', '.join(counts)}; the control {verdict}"


def _mark(fixture: Fixture, tried: dict[str, Any]) -> Mark:
    if "outcome" not in tried:
        return Mark("held", why=tried.get("refused") or tried["broke"])
    if hash_of(tried["outcome"]) == hash_of(fixture.outcome):
        return Mark("same")
    return Mark("changed", fixture.outcome, tried["outcome"])
