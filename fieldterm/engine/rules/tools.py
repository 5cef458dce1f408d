"""The six tools that a rule gives the agent. The model reads their docstrings."""

from dataclasses import replace
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from fieldterm.agent.calling.tools import Effect, Fields, Tool, Use, tool
from fieldterm.engine.hosting.output_tools import reads_archive
from fieldterm.engine.rules import changes
from fieldterm.engine.rules.record import Edit
from fieldterm.engine.rules.standing import Standing
from fieldterm.engine.studies.lab import Lab
from fieldterm.engine.studies.tools import WHO, about_attempt
from fieldterm.errors import FieldtermError

_EDIT = {
    "properties": {name: {"type": "string"} for name in ("file", "old", "new")},
    "required": ["old", "new"],
}


class RuleTools:
    def __init__(self, lab: Lab, name: str) -> None:
        self._lab, self._name = lab, name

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

    async def inspect(self, use: Use) -> Fields:
        """Read this guarded rule: its revision and hash, its text, what is frozen, its fixtures,
        its candidates and its latest replay. To change it: candidate, test, apply.
        """
        self._standing(use, must_be_fresh=False)
        return self._lab.rules.describe(self._name)

    async def candidate(
        self,
        use: Use,
        revision: int,
        hash: str,
        edits: list[Annotated[dict[str, Any], Meta(extra_json_schema=_EDIT)]] | None = None,
        copy_of: str = "",
    ) -> Fields:
        """Save edits to the rule as a candidate; the live rule is not changed. Quote the revision
        and hash from inspect. Each `old` must occur once. `copy_of` takes an earlier candidate's
        edits, for when the fixtures or the checks have changed since.
        """
        try:
            listed = msgspec.convert(edits or [], list[Edit])
        except msgspec.ValidationError as error:
            raise FieldtermError(f"Bad edits: {error}") from None
        made = changes.make_candidate(self._standing(use), revision, hash, listed, copy_of)
        return {"candidate": made}

    async def test(
        self, use: Use, candidate: str = "", seconds: Annotated[float, Meta(ge=0, le=300)] = 30
    ) -> Fields:
        """Replay a candidate, or with none the live rule, as a build. Each fixture is marked same,
        changed or held, and the control must fail. If it is still running after `seconds`, wait for
        it or await it.
        """
        self._standing(use, must_be_fresh=False)
        attempt = await self._lab.rules.replay(self._name, candidate, WHO)
        await self._lab.builds.wait([attempt.id], seconds)
        return about_attempt(attempt) | {"success": attempt.state in ("running", "succeeded")}

    async def apply(self, use: Use, candidate: str) -> Fields:
        """Make a candidate the live rule. Its replay must be the latest and current, with every
        fixture the same and the control failed.
        """
        standing = self._standing(use)
        changes.apply_candidate(standing, candidate, self._lab.rules.latest_replay(self._name))
        use.changed.append(standing.declared.path)
        self._lab.changed()
        return {"success": True, "revision": standing.revision}

    async def retain_fixture(self, use: Use, name: str, attempt: str, key: str = "") -> Fields:
        """Keep a real case for good, from a finished build whose result (or its `key`) is
        {"case": ..., "outcome": ...}.
        """
        found = self._lab.builds.history.find(attempt)
        kept, is_new = changes.retain(self._standing(use), name, found, key)
        self._lab.changed()
        return {"fixture": kept, "added": is_new}

    async def propose_rebaseline(self, use: Use, fixture: str, why: str) -> Fields:
        """Ask the person to approve the new outcome of one fixture that the latest replay marked
        changed. You cannot approve it. When they have, copy the candidate and test the copy.
        """
        latest = self._lab.rules.latest_replay(self._name)
        changes.propose(self._standing(use), fixture, use.turn.host.secrets.hide(why), latest)
        self._lab.changed()
        where = "in the workspace's builds, or with `fieldterm rule review`"
        return {"proposed": fixture, "next": f"End your turn. The person decides {where}."}

    def _standing(self, use: Use, must_be_fresh: bool = True) -> Standing:
        lab, standing = self._lab, self._lab.rules.standing(self._name)
        box = lab.document.boxes[standing.declared.box]
        use.from_archive |= reads_archive(lab.document, [box.id])
        if must_be_fresh and lab.runner.stale(box):
            raise FieldtermError(f"The box '{box.name}' has changed since it ran. Run it first.")
        return standing

    def _edits(self, arguments: Fields) -> str:
        """The code that a person is asked to let run, or be written."""
        standing = self._lab.rules.standing(self._name)
        found = standing.record.candidates.get(arguments.get("candidate", ""))
        lines = [f"# {standing.source.path}" + ", as it is" * (found is None)]
        for edit in found.edits if found else ():
            lines += [f"# {edit.file or 'it'} has:", edit.old, "# which becomes:", edit.new]
        return "\n".join(lines)
