"""Working out which stages are current, stale or blocked."""

from fieldterm.studies.fingerprints import hash_json
from fieldterm.studies.history import AttemptHistory
from fieldterm.studies.plans import Plan
from fieldterm.studies.types import Attempt, Stage

_DEPENDENCY_PROBLEMS = {"unbuilt": "has not succeeded yet", "running": "is still building"}


class BuildGraph:
    """The state of every stage at one moment, including stages that no box declares any more."""

    def __init__(
        self,
        plans: dict[str, Plan],
        inputs: dict[str, dict[str, str] | str],
        history: AttemptHistory,
    ) -> None:
        """`inputs` has the result of `try_hash_inputs` for each plan."""
        self._plans = plans
        self._inputs = inputs
        self._history = history
        self._attempts_by_stage: dict[str, list[Attempt]] = {}
        for attempt in history.attempts.values():
            self._attempts_by_stage.setdefault(attempt.stage, []).append(attempt)
        self.stages: dict[str, Stage] = {}
        """The stages by name. Each comes after the stages that it depends on."""
        for name in [*plans, *self._attempts_by_stage]:
            self._visit(name, dependents=())

    def current_dependencies(self, name: str) -> dict[str, str]:
        """Return the id of each dependency's current attempt, or "" where there is none."""
        return {
            dependency: self.stages[dependency].current if dependency in self.stages else ""
            for dependency in self._plans[name].needs
        }

    def input_hashes(self, name: str) -> dict[str, str]:
        inputs = self._inputs[name]
        return inputs if isinstance(inputs, dict) else {}

    def _visit(self, name: str, dependents: tuple[str, ...]) -> None:
        """Add a stage after its dependencies. `dependents` is the path to it, to stop at cycles."""
        if name in self.stages or name in dependents:
            return
        if name in self._plans:
            for dependency in self._plans[name].needs:
                if dependency in self._plans:
                    self._visit(dependency, (*dependents, name))
        self.stages[name] = self._make_stage(name)

    def _make_stage(self, name: str) -> Stage:
        attempts = list(reversed(self._attempts_by_stage.get(name, [])))
        successes = [attempt for attempt in attempts if attempt.state == "succeeded"]
        stage = Stage(
            name=name,
            box="",
            description="",
            needs=[],
            fingerprint="",
            state="unbuilt",
            why="",
            blocked="no box declares it",
            current="",
            attempts=attempts,
        )
        plan = self._plans.get(name)
        if plan:
            stage.box = plan.box
            stage.description = plan.description
            stage.needs = plan.needs
            stage.fingerprint = hash_json(
                [plan.version, self._inputs[name], self.current_dependencies(name)]
            )
            stage.blocked = self._blocked_reason(plan)
            stage.current = self._find_current(successes, stage.fingerprint)
        if stage.current:
            stage.state = "current"
        elif successes:
            stage.state = "stale"
            stage.why = self._stale_reason(plan, successes[0]) if plan else stage.blocked
        if attempts and attempts[0].state == "running":
            stage.state = "running"
            stage.blocked = f"{attempts[0].id} is already building"
        return stage

    def _find_current(self, successes: list[Attempt], fingerprint: str) -> str:
        for attempt in successes:
            matches = attempt.fingerprint == fingerprint and not attempt.inputs_moved
            if matches and self._history.has_folder(attempt):
                return attempt.id
        return ""

    def _input_error(self, plan: Plan) -> str | None:
        inputs = self._inputs[plan.name]
        return inputs if isinstance(inputs, str) else None

    def _blocked_reason(self, plan: Plan) -> str:
        if (error := self._input_error(plan)) is not None:
            return error
        for dependency, current in self.current_dependencies(plan.name).items():
            if current:
                continue
            if dependency not in self._plans:
                return f"it needs {dependency}, which no box declares"
            if dependency not in self.stages:
                return f"it needs {dependency}, which in turn needs it"
            problem = _DEPENDENCY_PROBLEMS.get(self.stages[dependency].state, "is stale")
            return f"it needs {dependency}, which {problem}"
        return plan.blocked_reason()

    def _stale_reason(self, plan: Plan, success: Attempt) -> str:
        if (error := self._input_error(plan)) is not None:
            return error
        then = {"the recipe's version": success.version, **success.inputs, **success.needs}
        now = {
            "the recipe's version": plan.version,
            **self.input_hashes(plan.name),
            **self.current_dependencies(plan.name),
        }
        changed = [key for key in then | now if then.get(key) != now.get(key)]
        if changed:
            return f"{', '.join(changed)} changed"
        if success.inputs_moved:
            return "an input changed while it ran"
        return "its folder is gone"
