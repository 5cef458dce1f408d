"""The agent's tools for macros. The model reads their docstrings."""

import asyncio
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from fieldterm.agent.provenance import mark_box, read_marks
from fieldterm.agent.tools.definition import (
    JsonObject,
    Preview,
    Tool,
    ToolCancelledError,
    ToolContext,
    ToolResult,
    tool,
)
from fieldterm.chatlog.sources.own.diffs import Diff
from fieldterm.engine.macros.playback import Trial, arrange
from fieldterm.engine.macros.recording import steps_from_history
from fieldterm.engine.macros.steps import Step
from fieldterm.engine.macros.store import Macro, MacroStore
from fieldterm.engine.operations import Operations
from fieldterm.engine.tools.box_diffs import finish_edit
from fieldterm.engine.tools.boxes import AUTHOR
from fieldterm.engine.tools.runs import RunTools
from fieldterm.errors import FieldtermError

_RECENT_EDITS = 20


class Substitution(Struct):
    name: str
    box: str


@dataclass
class _Report:
    applied: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    output: list[JsonObject] = field(default_factory=list)
    edits: list[int] = field(default_factory=list)
    diffs: list[Diff] = field(default_factory=list)

    def add_edit(self, result: ToolResult) -> None:
        self.edits += result.edits
        self.diffs += result.diffs

    def result(self, step_count: int) -> ToolResult:
        data = {
            "success": not self.errors,
            "applied": self.applied,
            "skipped": self.skipped,
            "errors": self.errors,
            "output": self.output,
            "steps_not_reached": step_count - len(self.applied) - len(self.skipped),
        }
        changed = list(dict.fromkeys(diff.path for diff in self.diffs))
        return ToolResult(data, edits=self.edits, diffs=self.diffs, changed=changed)


class MacroTools:
    def __init__(self, operations: Operations) -> None:
        self._operations = operations
        self._document = operations.document
        self._store = MacroStore(self._document.folder)
        self._runs = RunTools(operations)

    def tools(self) -> list[Tool]:
        reader = partial(tool, exposure="on_demand", family="reading")
        writer = partial(tool, exposure="on_demand", family="editing")
        return [
            reader(self.list_macros, "macros", "READ_DOCUMENT"),
            reader(self.read_macro, "macros", "READ_DOCUMENT"),
            writer(self.write_macro, "macros", "MUTATE_DOCUMENT"),
            writer(self.record_macro, "macros", "MUTATE_DOCUMENT"),
            writer(
                self.run_macro, "macros", "MUTATE_DOCUMENT", "EXECUTE_CODE", preview=self._preview
            ),
        ]

    async def list_macros(self, context: ToolContext) -> ToolResult:
        """List the macros, and the last 20 edits of the history, from which one can be recorded."""
        await self._operations.sync_from_disk()
        macros = []
        for name in self._store.names():
            try:
                macro = self._read(context, name)
                macros.append({"name": name, "description": macro.description})
            except FieldtermError as error:
                macros.append({"name": name, "problem": str(error)})
        context.from_archive |= bool(read_marks(self._document.folder).boxes)
        edits = [
            {"number": line.number, "by": line.who, "what": line.what}
            for line in self._document.history[-_RECENT_EDITS:]
        ]
        return ToolResult({"macros": macros, "recent_edits": edits})

    async def read_macro(self, context: ToolContext, name: str) -> ToolResult:
        """Read a macro's steps and its revision."""
        macro = self._read(context, name)
        steps = msgspec.to_builtins(macro.steps)
        return ToolResult(
            {"description": macro.description, "revision": macro.revision, "steps": steps}
        )

    async def write_macro(
        self,
        context: ToolContext,
        name: str,
        steps: Annotated[list[Step], Meta(max_length=1000)],
        description: str = "",
        revision: int = 0,
    ) -> ToolResult:
        """Save a reversible list of edits and runs; nothing is run. `create` and `delete` take
        `code`, `edit` takes `old` and `new`, `rename` takes `name`, and `connect` and `disconnect`
        take `parent`. To replace a macro, quote its revision.
        """
        try:
            checked = msgspec.convert(steps, list[Step])
        except msgspec.ValidationError as error:
            raise FieldtermError(f"Bad steps: {error}") from None
        return self._write(context, name, Macro(checked, description), revision)

    async def record_macro(
        self,
        context: ToolContext,
        name: str,
        first: int,
        last: int,
        then_run: list[str] | None = None,
        description: str = "",
        revision: int = 0,
    ) -> ToolResult:
        """Save the edits numbered `first` to `last` as a macro, which ends by running the boxes in
        `then_run`. list_macros gives the numbers.
        """
        await self._operations.sync_from_disk()
        steps = steps_from_history(self._document, first, last)
        steps += [Step("run", box) for box in then_run or () if box]
        marked = read_marks(self._document.folder).boxes
        for line in self._document.history:
            if first <= line.number <= last and not marked.isdisjoint(line.after):
                context.from_archive = True
        return self._write(context, name, Macro(steps, description), revision)

    async def run_macro(
        self,
        context: ToolContext,
        name: str,
        backwards: bool = False,
        boxes: list[Substitution] | None = None,
        skip: bool = False,
    ) -> ToolResult:
        """Play a macro. Each of `boxes` puts a `box` in place of a `name` in the macro. Unless you
        set `skip`, nothing is done if a step does not fit, and a failed run ends it. Backwards, it
        reverses the edits and runs nothing.
        """
        await self._operations.sync_from_disk()
        self._operations.require_all_readable()
        steps = _arranged(self._read(context, name), boxes, backwards)
        report = _Report()
        step_count = len(steps)
        if backwards:
            runs = [step for step in steps if step.do == "run"]
            report.skipped += [f"{step.describe()}: A run cannot be reversed." for step in runs]
            steps = [step for step in steps if step.do != "run"]
        self._check(steps, skip)

        what = f"{'reverse' if backwards else 'play'} the macro {name}"
        try:
            await self._play(context, steps, what, not skip, report)
        except (FieldtermError, OSError) as error:  # Someone edited a box during one of the runs.
            report.errors.append(str(error))
        except asyncio.CancelledError as error:
            if isinstance(error, ToolCancelledError):
                report.add_edit(error.result)
            raise ToolCancelledError(report.result(step_count)) from error
        return report.result(step_count)

    async def _play(
        self, context: ToolContext, steps: list[Step], what: str, strict: bool, report: _Report
    ) -> None:
        """The edits between two runs are made together, so one undo takes them back."""
        for are_runs, group in groupby(steps, key=lambda step: step.do == "run"):
            await self._operations.sync_from_disk()
            self._operations.require_all_readable()
            trial = Trial(self._document, list(group), strict)
            report.skipped += trial.skipped
            if not are_runs:
                await self._commit(context, trial, what, report)
                continue
            for step in trial.applied:
                run = await self._runs.run_box(context, step.box)
                report.applied.append(step.describe())
                report.output.append({"box": step.box, "output": run.data["output"]})
                if not run.ok:
                    report.errors.append(f"{step.describe()}: {run.data['message']}")
                    if strict:
                        return

    async def _commit(self, context: ToolContext, trial: Trial, what: str, report: _Report) -> None:
        history_length = len(self._document.history)
        if context.from_archive:
            for box in trial.changes():
                mark_box(self._document.folder, box)
        trial.commit(AUTHOR, what)
        report.applied += [step.describe() for step in trial.applied]
        report.add_edit(await finish_edit(self._operations, history_length))

    def _preview(self, arguments: JsonObject) -> Preview:
        """List the steps, and then all the code that they would run."""
        backwards = arguments.get("backwards", False)
        steps = _arranged(self._store.read(arguments["name"]), arguments.get("boxes"), backwards)
        if backwards:
            steps = [step for step in steps if step.do != "run"]
        trial = self._check(steps, arguments.get("skip", False))
        listed = "\n".join(f"# Step: {step.describe()}" for step in trial.applied)
        return Preview("\n\n".join([listed, *trial.code_to_run]))

    def _check(self, steps: list[Step], skip: bool) -> Trial:
        try:
            return Trial(self._document, steps, strict=not skip)
        except FieldtermError as error:
            raise FieldtermError(f"{error} Nothing was changed or run.") from None

    def _read(self, context: ToolContext, name: str) -> Macro:
        macro = self._store.read(name)
        context.from_archive |= macro.from_archive
        return macro

    def _write(self, context: ToolContext, name: str, macro: Macro, revision: int) -> ToolResult:
        macro.from_archive = context.from_archive
        self._store.write(name, macro, revision)
        steps = [step.describe() for step in macro.steps]
        data = {"success": True, "revision": macro.revision, "steps": steps}
        return ToolResult(data, changed=[f"macro {name}"])


def _arranged(macro: Macro, boxes: object, backwards: bool) -> list[Step]:
    substitutions = msgspec.convert(boxes or [], list[Substitution])
    return arrange(macro.steps, {each.name: each.box for each in substitutions}, backwards)
