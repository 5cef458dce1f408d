"""The agent's tools for builds. The model reads their docstrings."""

import time
from collections.abc import Iterable
from functools import partial
from typing import Annotated

import msgspec
from msgspec import Meta

from fieldterm.agent.tools.definition import (
    Exposure,
    JsonObject,
    Tool,
    ToolContext,
    ToolResult,
    tool,
)
from fieldterm.chatlog.sources.own.records import Await
from fieldterm.engine import protocol as p
from fieldterm.engine.provenance import stages_read_archive
from fieldterm.engine.tools.boxes import AUTHOR
from fieldterm.studies.service import StudyService

AWAIT_BUILDS = "await_builds"
_AttemptNames = Annotated[list[str], Meta(min_length=1)]
_MAX_ATTEMPTS_LISTED = 5
_MAX_AWAIT_SECONDS = 7 * 86_400


def describe_attempt(attempt: p.Attempt) -> JsonObject:
    """Describe an attempt for a model, leaving out what is empty."""
    if attempt.ended:
        seconds = attempt.ended - attempt.started
    elif attempt.state == "running":
        seconds = time.time() - attempt.started
    else:
        seconds = 0.0
    fields = {
        "attempt": attempt.id,
        "state": attempt.state,
        "message": attempt.message,
        "progress": None if attempt.state == "succeeded" else attempt.progress,
        "seconds": round(seconds, 1),
        "result": attempt.result,
        "pinned": attempt.pinned or None,
        "pruned": attempt.pruned or None,
    }
    return {key: value for key, value in fields.items() if value is not None and value != ""}


def is_running_or_succeeded(attempt: p.Attempt) -> bool:
    return attempt.state in ("running", "succeeded")


class BuildTools:
    def __init__(self, studies: StudyService) -> None:
        self._studies = studies
        self._builds = studies.builds

    def tools(self, exposure: Exposure) -> list[Tool]:
        build_tool = partial(tool, exposure=exposure, family="builds")
        return [
            build_tool(self.list_builds, "builds", "READ_DOCUMENT"),
            build_tool(self.inspect_build, "builds", "READ_DOCUMENT"),
            build_tool(self.wait_builds, "builds", "READ_DOCUMENT"),
            build_tool(self.start_build, "builds", "EXECUTE_CODE"),
            build_tool(self.await_builds, "builds", "AGENT_STATE"),
            build_tool(self.cancel_build, "builds", "CONTROL_RUNTIME"),
            build_tool(self.prune_builds, "builds", "MUTATE_DOCUMENT"),
        ]

    async def list_builds(self, context: ToolContext) -> ToolResult:
        """List the stages that boxes declare with `build_runner`, with their fingerprints and
        latest attempts. A success is `current` only until what it was built from changes.
        """
        stages = await self._builds.stages()
        self._track_provenance(context, [stage.name for stage in stages])
        rows = []
        for stage in stages:
            attempts = [describe_attempt(a) for a in stage.attempts[:_MAX_ATTEMPTS_LISTED]]
            fields = msgspec.structs.asdict(stage) | {"attempts": attempts}
            rows.append({key: value for key, value in fields.items() if value})
        return ToolResult({"stages": rows})

    async def inspect_build(self, context: ToolContext, attempt: str) -> ToolResult:
        """An attempt's result, files and the end of its log. A stage's name means its latest."""
        details = await self._builds.inspect(attempt)
        self._track_provenance(context, [details.attempt.stage])
        data = describe_attempt(details.attempt) | {
            "current": details.is_current,
            "folder": details.folder,
            "files": details.files,
            "log": details.log,
        }
        return ToolResult(data)

    async def start_build(
        self, context: ToolContext, stage: str, fingerprint: Annotated[str, Meta(min_length=1)]
    ) -> ToolResult:
        """Start an attempt in the background. Quote the stage's fingerprint from list_builds."""
        return ToolResult(describe_attempt(await self._builds.start(stage, fingerprint, AUTHOR)))

    async def wait_builds(
        self,
        context: ToolContext,
        attempts: _AttemptNames,
        seconds: Annotated[float, Meta(ge=0, le=300)] = 30,
    ) -> ToolResult:
        """Wait a short while for attempts to end. For longer, use await_builds; never poll."""
        found = await self._builds.wait(attempts, seconds)
        self._track_provenance(context, [attempt.stage for attempt in found])
        data = {
            "success": all(is_running_or_succeeded(attempt) for attempt in found),
            "attempts": [describe_attempt(attempt) for attempt in found],
        }
        return ToolResult(data)

    async def await_builds(
        self,
        context: ToolContext,
        attempts: _AttemptNames,
        seconds: Annotated[float, Meta(gt=0, le=_MAX_AWAIT_SECONDS)] = 3600,
    ) -> ToolResult:
        """End your turn until these attempts have ended, or `seconds` have passed. You are then
        given their outcomes, and go on.
        """
        found = [self._builds.history.find(name) for name in attempts]
        if all(attempt.state != "running" for attempt in found):
            return await self.wait_builds(context, attempts, 0)
        jobs = list(dict.fromkeys([*context.awaited_jobs, *(attempt.id for attempt in found)]))
        return ToolResult({"awaiting": jobs}, awaited=Await(jobs, time.time() + seconds))

    async def cancel_build(self, context: ToolContext, attempt: str) -> ToolResult:
        """Stop a running attempt. Its record stays."""
        return ToolResult(describe_attempt(await self._builds.cancel(attempt, f"the {AUTHOR}")))

    async def prune_builds(
        self, context: ToolContext, study: str = "", apply: bool = False
    ) -> ToolResult:
        """Find the attempts that are not running, current, pinned or depended on. Only with
        `apply` are their files removed, for good.
        """
        result = await self._builds.prune(study, apply=False)
        if apply and result.removed:
            await context.approve("prune_builds", ["delete builds"], "\n".join(result.removed))
            result = await self._builds.prune(study, apply=True, only=result.removed)
        return ToolResult(msgspec.structs.asdict(result))

    def _track_provenance(self, context: ToolContext, stages: Iterable[str]) -> None:
        context.from_archive |= stages_read_archive(self._studies, stages)
