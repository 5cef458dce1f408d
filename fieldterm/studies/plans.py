"""What a stage is built from, and so which of its attempts is current."""

import os
from pathlib import Path
from typing import Any, Protocol

from fieldterm.engine import protocol as p
from fieldterm.studies.declarations import DeclaredStage
from fieldterm.studies.fingerprints import FileHashes, hash_of
from fieldterm.studies.history import AttemptHistory


class Plan(Protocol):
    name: str
    box: str
    version: str
    description: str
    needs: list[str]

    def inputs(self) -> dict[str, str]:
        """A hash of each. Slow. Raises if one cannot be read."""

    def refusal(self) -> str:
        """Any reason of its own why it may not be built."""

    def prepare(self, attempt: p.Attempt, folder: Path) -> dict[str, Any]:
        """The `values` and `paths` for the recipe."""

    def conclude(self, attempt: p.Attempt) -> None:
        """May rewrite the result and the message of a success."""


class StagePlan:
    def __init__(self, declared: DeclaredStage, document: Path, hashes: FileHashes) -> None:
        self.name, self.box, self.version = declared.name, declared.box, declared.version
        self.description, self.needs = declared.description, declared.needs
        self._values, self._hashes = declared.values, hashes
        self._paths = {
            name: document / os.path.expanduser(at) for name, at in declared.paths.items()
        }

    def inputs(self) -> dict[str, str]:
        files = {name: self._hashes.of(path) for name, path in self._paths.items()}
        return files | self._values

    def refusal(self) -> str:
        return ""

    def prepare(self, attempt: p.Attempt, folder: Path) -> dict[str, Any]:
        return {"values": {}, "paths": {name: str(p) for name, p in self._paths.items()}}

    def conclude(self, attempt: p.Attempt) -> None:
        pass


class BuildGraph:
    """Every stage as it stands, given the hashes of its inputs, or why they could not be read."""

    def __init__(
        self,
        plans: dict[str, Plan],
        inputs: dict[str, dict[str, str] | str],
        history: AttemptHistory,
    ) -> None:
        self._plans, self._inputs, self._history = plans, inputs, history
        self.stages: dict[str, p.Stage] = {}
        """Dependencies first."""
        self._attempts: dict[str, list[p.Attempt]] = {}
        for attempt in history.attempts.values():
            self._attempts.setdefault(attempt.stage, []).append(attempt)
        for name in [*plans, *self._attempts]:
            self._visit(name, ())

    def needs(self, name: str) -> dict[str, str]:
        """The current attempt of each dependency; empty where there is none."""
        needed = self._plans[name].needs
        return {need: self.stages[need].current if need in self.stages else "" for need in needed}

    def inputs(self, name: str) -> dict[str, str]:
        return inputs if isinstance(inputs := self._inputs[name], dict) else {}

    def _visit(self, name: str, below: tuple[str, ...]) -> None:
        if name in self.stages or name in below:
            return
        attempts = self._attempts.get(name, [])[::-1]  # Newest first.
        stage = p.Stage(name, "", "", [], "", "unbuilt", "", "no box declares it", "", attempts)
        successes = [attempt for attempt in attempts if attempt.state == "succeeded"]
        if plan := self._plans.get(name):
            for need in filter(self._plans.__contains__, plan.needs):
                self._visit(need, (*below, name))
            stage.box, stage.description, stage.needs = plan.box, plan.description, plan.needs
            stage.fingerprint = hash_of([plan.version, self._inputs[name], self.needs(name)])
            stage.blocked = self._blocked(plan)
            fitting = (a for a in successes if a.fingerprint == stage.fingerprint)
            usable = (a.id for a in fitting if not a.inputs_moved and self._history.has_folder(a))
            stage.current = next(usable, "")
        if stage.current:
            stage.state = "current"
        elif successes:
            stage.state, stage.why = "stale", self._why(successes[0]) if plan else stage.blocked
        if attempts and attempts[0].state == "running":
            stage.state, stage.blocked = "running", f"{attempts[0].id} is already building"
        self.stages[name] = stage

    def _blocked(self, plan: Plan) -> str:
        if isinstance(trouble := self._inputs[plan.name], str):
            return trouble
        for need in (need for need, current in self.needs(plan.name).items() if not current):
            if need not in self._plans:
                return f"it needs {need}, which no box declares"
            if need not in self.stages:
                return f"it needs {need}, which in turn needs it"
            states = {"unbuilt": "has not succeeded yet", "running": "is still building"}
            return f"it needs {need}, which {states.get(self.stages[need].state, 'is stale')}"
        return plan.refusal()

    def _why(self, success: p.Attempt) -> str:
        plan = self._plans[success.stage]
        if isinstance(trouble := self._inputs[plan.name], str):
            return trouble
        then, now = (
            {"the recipe's version": version, **inputs, **needs}
            for version, inputs, needs in (
                (success.version, success.inputs, success.needs),
                (plan.version, self.inputs(plan.name), self.needs(plan.name)),
            )
        )
        if changed := [key for key in then | now if then.get(key) != now.get(key)]:
            return f"{', '.join(changed)} changed"
        return "an input changed while it ran" if success.inputs_moved else "its folder is gone"
