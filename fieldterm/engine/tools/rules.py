"""The six tools that a rule gives the agent. The model reads their docstrings."""

from dataclasses import replace
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from fieldterm.agent.tools.definition import Effect, JsonObject, Tool, ToolContext, tool
from fieldterm.engine.tools.builds import WHO, about_attempt
from fieldterm.engine.tools.runs import reads_archive
from fieldterm.errors import FieldtermError
from fieldterm.studies.rules import changes
from fieldterm.studies.rules.record import Edit
from fieldterm.studies.rules.state import RuleState
from fieldterm.studies.service import StudyService

_EDIT = {
    "properties": {name: {"type": "string"} for name in ("file", "old", "new")},
    "required": ["old", "new"],
}


class RuleTools:
    def __init__(self, studies: StudyService, name: str) -> None:
        self._studies, self._name = studies, name

    def tools(self, is_outside: bool) -> list[Tool]:
        writing: Effect = "FILESYSTEM_WRITE" if is_outside else "MUTATE_DOCUMENT"
        recording = self.candidate, self.retain_fixture, self.propose_rebaseline
        made = [
            tool(self.inspect, self._name, "READ_DOCUMENT", family="reading"),
            tool(self.test, self._name, "EXECUTE_CODE", family="builds", preview=self._edits),
            tool(self.apply, self._name, writing, family="editing", preview=self._edits),
            *(tool(f, self._name, "MUTATE_DOCUMENT", family="editing") for f in recording),
        ]
        return [replace(each, name=f"{self._name}.{each.name}") for each in made]

    async def inspect(self, use: ToolContext) -> JsonObject:
        """Read this guarded rule: its revision and hash, its text, what is frozen, its fixtures,
        its candidates and its latest replay. To change it: candidate, test, apply.
        """
        self._load_state(use, must_be_fresh=False)
        return self._studies.rules.describe(self._name)

    async def candidate(
        self,
        use: ToolContext,
        revision: int,
        hash: str,
        edits: list[Annotated[dict[str, Any], Meta(extra_json_schema=_EDIT)]] | None = None,
        copy_of: str = "",
    ) -> JsonObject:
        """Save edits to the rule as a candidate; the live rule is not changed. Quote the revision
        and hash from inspect. Each `old` must occur once. `copy_of` takes an earlier candidate's
        edits, for when the fixtures or the checks have changed since.
        """
        try:
            listed = msgspec.convert(edits or [], list[Edit])
        except msgspec.ValidationError as error:
            raise FieldtermError(f"Bad edits: {error}") from None
        made = changes.make_candidate(self._load_state(use), revision, hash, listed, copy_of)
        return {"candidate": made}

    async def test(
        self,
        use: ToolContext,
        candidate: str = "",
        seconds: Annotated[float, Meta(ge=0, le=300)] = 30,
    ) -> JsonObject:
        """Replay a candidate, or with none the live rule, as a build. Each fixture is marked same,
        changed or held, and the control must fail. If it is still running after `seconds`, wait for
        it or await it.
        """
        self._load_state(use, must_be_fresh=False)
        attempt = await self._studies.rules.replay(self._name, candidate, WHO)
        await self._studies.builds.wait([attempt.id], seconds)
        return about_attempt(attempt) | {"success": attempt.state in ("running", "succeeded")}

    async def apply(self, use: ToolContext, candidate: str) -> JsonObject:
        """Make a candidate the live rule. Its replay must be the latest and current, with every
        fixture the same and the control failed.
        """
        state = self._load_state(use)
        changes.apply_candidate(state, candidate, self._studies.rules.latest_replay(self._name))
        use.changed.append(state.declared.path)
        self._studies.changed()
        return {"success": True, "revision": state.revision}

    async def retain_fixture(
        self, use: ToolContext, name: str, attempt: str, key: str = ""
    ) -> JsonObject:
        """Keep a real case for good, from a finished build whose result (or its `key`) is
        {"case": ..., "outcome": ...}.
        """
        found = self._studies.builds.history.find(attempt)
        kept, is_new = changes.retain_fixture(self._load_state(use), name, found, key)
        self._studies.changed()
        return {"fixture": kept, "added": is_new}

    async def propose_rebaseline(self, use: ToolContext, fixture: str, why: str) -> JsonObject:
        """Ask the person to approve the new outcome of one fixture that the latest replay marked
        changed. You cannot approve it. When they have, copy the candidate and test the copy.
        """
        latest = self._studies.rules.latest_replay(self._name)
        changes.propose_rebaseline(
            self._load_state(use), fixture, use.turn.host.secrets.hide(why), latest
        )
        self._studies.changed()
        where = "in the workspace's builds, or with `fieldterm rule review`"
        return {"proposed": fixture, "next": f"End your turn. The person decides {where}."}

    def _load_state(self, use: ToolContext, must_be_fresh: bool = True) -> RuleState:
        studies, state = self._studies, self._studies.rules.state(self._name)
        box = studies.document.boxes[state.declared.box]
        use.from_archive |= reads_archive(studies.document, [box.id])
        if must_be_fresh and studies.runner.stale(box):
            raise FieldtermError(f"The box '{box.name}' has changed since it ran. Run it first.")
        return state

    def _edits(self, arguments: JsonObject) -> str:
        """The code that a person is asked to let run, or be written."""
        state = self._studies.rules.state(self._name)
        found = state.record.candidates.get(arguments.get("candidate", ""))
        lines = [f"# {state.source.path}" + ", as it is" * (found is None)]
        for edit in found.edits if found else ():
            lines += [f"# {edit.file or 'it'} has:", edit.old, "# which becomes:", edit.new]
        return "\n".join(lines)
