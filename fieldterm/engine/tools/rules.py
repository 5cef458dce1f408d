"""The six tools that each rule gives the agent. The model reads their docstrings."""

from dataclasses import replace
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from fieldterm.agent.tools.definition import (
    Effect,
    JsonObject,
    Origin,
    Tool,
    ToolContext,
    ToolResult,
    tool,
)
from fieldterm.engine.provenance import reads_archive
from fieldterm.engine.tools.boxes import AUTHOR
from fieldterm.engine.tools.builds import describe_attempt, is_running_or_succeeded
from fieldterm.errors import FieldtermError
from fieldterm.studies.rules import changes
from fieldterm.studies.rules.record import Edit
from fieldterm.studies.rules.state import RuleState
from fieldterm.studies.service import StudyService

_EDIT_SCHEMA = {
    "properties": {name: {"type": "string"} for name in ("file", "old", "new")},
    "required": ["old", "new"],
}


class RuleTools:
    def __init__(self, studies: StudyService, rule_name: str) -> None:
        self._studies = studies
        self._name = rule_name

    def tools(self, origin: Origin, is_outside_document: bool) -> list[Tool]:
        """Return the tools, with names such as `RULE.inspect`."""
        rule = self._name
        writes: Effect = "FILESYSTEM_WRITE" if is_outside_document else "MUTATE_DOCUMENT"
        tools = [
            tool(self.inspect, rule, "READ_DOCUMENT", family="reading"),
            tool(self.test, rule, "EXECUTE_CODE", family="builds", preview=self._preview_edits),
            tool(self.apply, rule, writes, family="editing", preview=self._preview_edits),
            tool(self.candidate, rule, "MUTATE_DOCUMENT", family="editing"),
            tool(self.retain_fixture, rule, "MUTATE_DOCUMENT", family="editing"),
            tool(self.propose_rebaseline, rule, "MUTATE_DOCUMENT", family="editing"),
        ]
        return [replace(each, name=f"{rule}.{each.name}", origin=origin) for each in tools]

    async def inspect(self, context: ToolContext) -> ToolResult:
        """Read this guarded rule: its revision and hash, its text, what is frozen, its fixtures,
        its candidates and its latest replay. To change it: candidate, test, apply.
        """
        self._load_state(context, must_be_fresh=False)
        return ToolResult(self._studies.rules.describe(self._name))

    async def candidate(
        self,
        context: ToolContext,
        revision: int,
        hash: str,
        edits: list[Annotated[dict[str, Any], Meta(extra_json_schema=_EDIT_SCHEMA)]] | None = None,
        copy_of: str = "",
    ) -> ToolResult:
        """Save edits to the rule as a candidate; the live rule is not changed. Quote the revision
        and hash from inspect. Each `old` must occur once. `copy_of` takes an earlier candidate's
        edits, for when the fixtures or the checks have changed since.
        """
        try:
            parsed = msgspec.convert(edits or [], list[Edit])
        except msgspec.ValidationError as error:
            raise FieldtermError(f"Bad edits: {error}") from None
        state = self._load_state(context)
        candidate = changes.make_candidate(state, revision, hash, parsed, copy_of)
        return ToolResult({"candidate": candidate})

    async def test(
        self,
        context: ToolContext,
        candidate: str = "",
        seconds: Annotated[float, Meta(ge=0, le=300)] = 30,
    ) -> ToolResult:
        """Replay a candidate, or with none the live rule, as a build. Each fixture is marked same,
        changed or held, and the control must fail. If it is still running after `seconds`, wait for
        it or await it.
        """
        self._load_state(context, must_be_fresh=False)
        attempt = await self._studies.rules.replay(self._name, candidate, AUTHOR)
        await self._studies.builds.wait([attempt.id], seconds)
        return ToolResult(describe_attempt(attempt) | {"success": is_running_or_succeeded(attempt)})

    async def apply(self, context: ToolContext, candidate: str) -> ToolResult:
        """Make a candidate the live rule. Its replay must be the latest and current, with every
        fixture the same and the control failed.
        """
        state = self._load_state(context)
        changes.apply_candidate(state, candidate, self._studies.rules.latest_replay(self._name))
        self._studies.changed()
        data = {"success": True, "revision": state.revision}
        return ToolResult(data, changed=[state.declared.path])

    async def retain_fixture(
        self, context: ToolContext, name: str, attempt: str, key: str = ""
    ) -> ToolResult:
        """Keep a real case for good, from a finished build whose result (or its `key`) is
        {"case": ..., "outcome": ...}.
        """
        found = self._studies.builds.history.find(attempt)
        fixture, is_new = changes.retain_fixture(self._load_state(context), name, found, key)
        self._studies.changed()
        return ToolResult({"fixture": fixture, "added": is_new})

    async def propose_rebaseline(self, context: ToolContext, fixture: str, why: str) -> ToolResult:
        """Ask the person to approve the new outcome of one fixture that the latest replay marked
        changed. You cannot approve it. When they have, copy the candidate and test the copy.
        """
        latest = self._studies.rules.latest_replay(self._name)
        state = self._load_state(context)
        changes.propose_rebaseline(state, fixture, context.secrets.hide(why), latest)
        self._studies.changed()
        next_step = (
            "End your turn. The person decides in the workspace's builds, or with"
            " `fieldterm rule review`."
        )
        return ToolResult({"proposed": fixture, "next": next_step})

    def _load_state(self, context: ToolContext, must_be_fresh: bool = True) -> RuleState:
        """Load the rule, and note whether its box may quote the archive."""
        studies = self._studies
        state = studies.rules.state(self._name)
        box = studies.document.boxes[state.declared.box]
        context.from_archive |= reads_archive(studies.document, [box.id])
        if must_be_fresh and studies.runner.stale(box):
            raise FieldtermError(f"The box '{box.name}' has changed since it ran. Run it first.")
        return state

    def _preview_edits(self, arguments: JsonObject) -> str:
        state = self._studies.rules.state(self._name)
        candidate = state.record.candidates.get(arguments.get("candidate", ""))
        if candidate is None:
            return f"# {state.source.path}, as it is"
        lines = [f"# {state.source.path}"]
        for edit in candidate.edits:
            lines += [f"# {edit.file or 'it'} has:", edit.old, "# which becomes:", edit.new]
        return "\n".join(lines)
