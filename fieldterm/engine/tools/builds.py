"""The agent's tools for builds. The model reads their docstrings."""

import time
from collections.abc import Iterable
from typing import Annotated

import msgspec
from msgspec import Meta

from fieldterm.agent.tools.definition import Exposure, JsonObject, Tool, ToolContext, tool
from fieldterm.chatlog.sources.own.records import Await
from fieldterm.engine import protocol as p
from fieldterm.engine.tools.runs import reads_archive
from fieldterm.studies.service import StudyService

WHO = "agent"
AWAIT = "await_builds"
_Names = Annotated[list[str], Meta(min_length=1)]
_ATTEMPTS_LISTED = 5
_A_WEEK = 7 * 86_400


def about_attempt(attempt: p.Attempt) -> JsonObject:
    seconds = attempt.ended or (time.time() if attempt.state == "running" else attempt.started)
    about: JsonObject = {"attempt": attempt.id, "state": attempt.state, "message": attempt.message}
    about |= {"progress": attempt.progress if attempt.state != "succeeded" else None}
    about |= {"seconds": round(seconds - attempt.started, 1), "result": attempt.result}
    about |= {"pinned": attempt.pinned or None, "pruned": attempt.pruned or None}
    return {key: value for key, value in about.items() if value is not None and value != ""}


def may_hold_archive_text(studies: StudyService, stages: Iterable[str]) -> bool:
    """By the boxes of these stages and of all that they need. Of an unknown one, it is assumed."""
    plans, names = studies.plans(), list(stages)
    for name in names:
        if name not in plans:
            return True
        names += [need for need in plans[name].needs if need in plans and need not in names]
    return reads_archive(studies.document, [plans[name].box for name in names])


class StudyTools:
    def __init__(self, studies: StudyService) -> None:
        self._studies, self._builds = studies, studies.builds

    def tools(self, exposure: Exposure) -> list[Tool]:
        reading = self.list_builds, self.inspect_build, self.wait_builds
        effects = dict.fromkeys(reading, "READ_DOCUMENT") | {
            self.start_build: "EXECUTE_CODE",
            self.await_builds: "AGENT_STATE",
            self.cancel_build: "CONTROL_RUNTIME",
            self.prune_builds: "MUTATE_DOCUMENT",
        }
        return [
            tool(function, "builds", effect, exposure=exposure, family="builds")  # type: ignore[arg-type]
            for function, effect in effects.items()
        ]

    async def list_builds(self, use: ToolContext) -> JsonObject:
        """List the stages that boxes declare with `build_runner`, with their fingerprints and
        latest attempts. A success is `current` only until what it was built from changes.
        """
        stages = await self._builds.stages()
        self._reads(use, (stage.name for stage in stages))
        listed = (
            msgspec.structs.asdict(stage)
            | {"attempts": list(map(about_attempt, stage.attempts[:_ATTEMPTS_LISTED]))}
            for stage in stages
        )
        return {"stages": [{key: value for key, value in s.items() if value} for s in listed]}

    async def inspect_build(self, use: ToolContext, attempt: str) -> JsonObject:
        """An attempt's result, files and the end of its log. A stage's name means its latest."""
        found = await self._builds.inspect(attempt)
        self._reads(use, [found.attempt.stage])
        files = {"folder": found.folder, "files": found.files, "log": found.log}
        return about_attempt(found.attempt) | {"current": found.is_current} | files

    async def start_build(
        self, use: ToolContext, stage: str, fingerprint: Annotated[str, Meta(min_length=1)]
    ) -> JsonObject:
        """Start an attempt in the background. Quote the stage's fingerprint from list_builds."""
        return about_attempt(await self._builds.start(stage, fingerprint, WHO))

    async def wait_builds(
        self, use: ToolContext, attempts: _Names, seconds: Annotated[float, Meta(ge=0, le=300)] = 30
    ) -> JsonObject:
        """Wait a short while for attempts to end. For longer, use await_builds; never poll."""
        found = await self._builds.wait(attempts, seconds)
        self._reads(use, (attempt.stage for attempt in found))
        is_well = all(attempt.state in ("running", "succeeded") for attempt in found)
        return {"success": is_well, "attempts": list(map(about_attempt, found))}

    async def await_builds(
        self,
        use: ToolContext,
        attempts: _Names,
        seconds: Annotated[float, Meta(gt=0, le=_A_WEEK)] = 3600,
    ) -> JsonObject:
        """End your turn until these attempts have ended, or `seconds` have passed. You are then
        given their outcomes, and go on.
        """
        found = list(map(self._builds.history.find, attempts))
        if all(attempt.state != "running" for attempt in found):
            return await self.wait_builds(use, attempts, 0)
        earlier = use.turn.log.tree.awaited
        jobs = dict.fromkeys([*(earlier.jobs if earlier else ()), *(a.id for a in found)])
        use.turn.awaited = Await(list(jobs), time.time() + seconds)
        return {"awaiting": list(jobs)}

    async def cancel_build(self, use: ToolContext, attempt: str) -> JsonObject:
        """Stop a running attempt. Its record stays."""
        return about_attempt(await self._builds.cancel(attempt, f"the {WHO}"))

    async def prune_builds(
        self, use: ToolContext, study: str = "", apply: bool = False
    ) -> JsonObject:
        """Find the attempts that are not running, current, pinned or depended on. Only with
        `apply` are their files removed, for good.
        """
        pruning, turn = await self._builds.prune(study, apply=False), use.turn
        if apply and pruning.removed:
            listed = "\n".join(pruning.removed)
            await turn.approvals.require_for(
                "prune_builds", ["delete builds"], listed, turn.permissions
            )
            pruning = await self._builds.prune(study, apply=True, only=pruning.removed)
        return msgspec.structs.asdict(pruning)

    def _reads(self, use: ToolContext, stages: Iterable[str]) -> None:
        use.from_archive |= may_hold_archive_text(self._studies, stages)
