"""Reads the histories that boxes offer with `state_tree`. Nothing here restores a state."""

import asyncio
import json
from collections import defaultdict
from typing import Any

import msgspec
from msgspec import Struct

from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from fieldterm.notebook.runs.output_store import OutputStore
from fieldterm.notebook.runs.registry import Registration
from fieldterm.notebook.runs.runner import Runner

_MAX_STATES = 50_000
_MAX_NAME_CHARS = 80


class _GivenState(Struct):
    id: str | int
    parent: str | int | None = None
    title: str = ""
    current: bool = False


class StateTrees:
    def __init__(self, runner: Runner, outputs: OutputStore) -> None:
        self._runner = runner
        self._hide_secrets = outputs.secrets.hide

    async def perform(self, request: p.StateTreeRequest) -> object:
        match request:
            case p.ListStateTrees():
                return self.trees()
            case p.ListStates():
                return await self.states(request.tree)
            case p.InspectState():
                return await self.inspect(request.tree, request.state)
            case p.ForkState():
                return await self.fork(request.tree, request.state, request.name)

    def registrations(self) -> dict[str, Registration]:
        """Of two trees with one name, the later is offered."""
        offered = self._runner.registrations.all
        return {each.name: each for each in offered if each.kind == "state_tree"}

    def trees(self) -> list[p.StateTree]:
        return [self.describe(name) for name in self.registrations()]

    def describe(self, tree: str) -> p.StateTree:
        details = self._find(tree).details
        return p.StateTree(tree, self._hide_secrets(details["label"]), details["can_fork"])

    async def states(self, tree: str) -> list[p.TreeState]:
        states = [
            p.TreeState(
                str(state.id),
                None if state.parent is None else str(state.parent),
                self._hide_secrets(state.title or str(state.id)),
                state.current,
            )
            for state in await self._read(tree)
        ]
        return _depth_first(states)

    async def inspect(self, tree: str, state: str) -> str:
        return self._as_text(await self._call(tree, "inspect", await self.own_id(tree, state)))

    async def fork(self, tree: str, state: str, name: str) -> str:
        if not self.describe(tree).can_fork:
            raise FieldtermError(f"The history '{tree}' cannot be forked.")
        if not name.strip() or len(name) > _MAX_NAME_CHARS or not name.isprintable():
            raise FieldtermError(f"A fork's name is one line of 1 to {_MAX_NAME_CHARS} characters.")
        return self._as_text(await self._call(tree, "fork", await self.own_id(tree, state), name))

    async def own_id(self, tree: str, state: str) -> str | int:
        """Return a state's id as its box gave it, which may be a number."""
        for given in await self._read(tree):
            if str(given.id) == state:
                return given.id
        raise FieldtermError(f"The history '{tree}' has no state '{state}'.")

    def _find(self, tree: str) -> Registration:
        offered = self.registrations()
        if tree not in offered:
            names = ", ".join(offered) or "none, until a box calls state_tree"
            raise FieldtermError(f"No box offers the history '{tree}'. There are: {names}.")
        return offered[tree]

    async def _read(self, tree: str) -> list[_GivenState]:
        try:
            states = msgspec.convert(await self._call(tree, "read"), list[_GivenState])
        except msgspec.ValidationError as error:
            raise FieldtermError(f"The read() of '{tree}' gave no states: {error}") from None
        if len(states) > _MAX_STATES:
            raise FieldtermError(f"The history '{tree}' has over {_MAX_STATES:,} states.")
        return states

    async def _call(self, tree: str, action: str, *arguments: object) -> Any:
        """This is called as a hook is, so that a search can be watched while its box runs."""
        registration = self._find(tree)
        try:
            async with asyncio.timeout(registration.timeout + 1):
                return await self._runner.kernel.call_hook(registration, [action, *arguments])
        except TimeoutError:
            raise FieldtermError(f"'{tree}' did not answer: a box holds the kernel.") from None
        except FieldtermError as error:
            reason = self._hide_secrets(str(error))
            raise FieldtermError(f"The {action}() of '{tree}' failed: {reason}") from None

    def _as_text(self, value: object) -> str:
        if value is None:
            return ""
        text = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
        return self._hide_secrets(text)


def _depth_first(states: list[p.TreeState]) -> list[p.TreeState]:
    """A state whose parent is not listed becomes a root, since a box may prune its history."""
    ids = {state.id for state in states}
    if len(ids) < len(states):
        raise FieldtermError("Two states have the same id.")
    children = defaultdict[str | None, list[p.TreeState]](list)
    for state in states:
        if state.parent not in ids:
            state.parent = None
        children[state.parent].append(state)
    ordered = []
    pending = children[None][::-1]
    while pending:
        ordered.append(pending.pop())
        pending += reversed(children[ordered[-1].id])
    if len(ordered) < len(states):
        raise FieldtermError("The states are not a tree: one is its own ancestor.")
    return ordered
