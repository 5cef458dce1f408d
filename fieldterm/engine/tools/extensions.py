"""The tools and hooks that running boxes register, in the form that the agent takes."""

import asyncio
from collections import Counter
from collections.abc import Container
from functools import partial
from typing import Any

from fieldterm.agent.hooks import Hook, HookError, HookKind
from fieldterm.agent.tools.definition import Origin, Tool, ToolContext, ToolResult, wire_name
from fieldterm.agent.tools.pictures import MAX_SIDE_PIXELS
from fieldterm.engine.operations import Operations
from fieldterm.engine.protocol import Entry
from fieldterm.engine.provenance import reads_archive
from fieldterm.engine.tools.rules import RuleTools
from fieldterm.errors import FieldtermError
from fieldterm.notebook.runs.registry import Registration
from fieldterm.pictures import plain_png
from fieldterm.studies.rules.source import resolve_path

_HOOK_GRACE_SECONDS = 0.5
"""Added to a hook's time limit, so that the kernel can report an overrun first."""


class BoxExtensions:
    def __init__(self, operations: Operations, reserved_names: Container[str]) -> None:
        self._operations = operations
        self._document = operations.document
        self._runner = operations.runner
        self._reserved_names = reserved_names
        self._tools: dict[Registration, list[Tool]] = {}
        """Each tool is made once, since a turn notices a change of tools by their identity."""

    def tools(self) -> list[Tool]:
        current = {}
        for registration in (*self._registrations("tool"), *self._registrations("rule")):
            if registration in self._tools:
                current[registration] = self._tools[registration]
            elif registration.kind == "rule":
                current[registration] = self._rule_tools(registration)
            else:
                current[registration] = self._function_tools(registration)
        self._tools = current
        return [tool for tools in current.values() for tool in tools]

    def hooks(self, kind: HookKind) -> list[Hook]:
        hooks = []
        counts = Counter[str]()
        for registration in self._registrations(kind):
            box = self._document.boxes[registration.box]
            extension = f"{box.id}/{registration.extension}"
            counts[extension] += 1
            hook = Hook(
                kind,
                name=registration.name or registration.extension or box.name,
                key=f"{extension}/{counts[extension]}",
                call=partial(self.call_hook, registration),
                mandatory=registration.mandatory,
                help=registration.description,
                from_archive=reads_archive(self._document, [box.id]),
                is_file=registration.is_file,
                chat_wins=registration.chat_wins,
            )
            hooks.append(hook)
        return hooks

    def _registrations(self, kind: str) -> list[Registration]:
        return [
            registration
            for registration in self._runner.registrations.all
            if registration.kind == kind and registration.box in self._document.boxes
        ]

    def _rule_tools(self, registration: Registration) -> list[Tool]:
        folder = self._document.folder
        path = resolve_path(folder, registration.declared["path"])
        rule_name = registration.name.partition(".")[0]
        return RuleTools(self._operations.studies, rule_name).tools(
            Origin(registration.box, registration.revision),
            is_outside_document=not path.is_relative_to(folder),
        )

    def _function_tools(self, registration: Registration) -> list[Tool]:
        """Return the tool of an `@ai_tool` function, or nothing if its name is taken."""
        name = registration.name
        if wire_name(name) in self._reserved_names:
            note = f"The agent already has '{name}', so it was not given this. Rename it."
            self._operations.outputs.add(registration.box, Entry("note", note))
            return []
        tool = Tool(
            name=name,
            description=self._operations.outputs.secrets.hide(registration.description),
            schema=registration.schema,
            run=partial(self._call_function, registration),
            namespace=registration.namespace,
            effects=tuple(registration.effects),
            exposure=registration.exposure,
            family="computing",
            origin=Origin(registration.box, registration.revision),
        )
        return [tool]

    async def _call_function(
        self, registration: Registration, context: ToolContext, /, **arguments: Any
    ) -> ToolResult:
        context.from_archive |= reads_archive(self._document, [registration.box])
        call = partial(self._runner.kernel.call_tool, registration, arguments)
        value, files = await self._runner.run_exclusively(call, registration.timeout)
        size = (MAX_SIDE_PIXELS, MAX_SIDE_PIXELS)
        pictures = [await asyncio.to_thread(plain_png, file, size) for file in files]
        return ToolResult(value if isinstance(value, dict) else {"result": value}, pictures)

    async def call_hook(self, registration: Registration, *values: Any) -> Any:
        if registration.is_lost:
            raise HookError("its kernel has gone. The person must run or stop its box")
        try:
            async with asyncio.timeout(registration.timeout + _HOOK_GRACE_SECONDS):
                return await self._runner.kernel.call_hook(registration, list(values))
        except TimeoutError:
            raise HookError("it overran its time, or a running box held the kernel") from None
        except FieldtermError as error:
            raise HookError(str(error)) from None
