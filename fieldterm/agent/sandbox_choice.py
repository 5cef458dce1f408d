"""`/sandbox`, which lists the profiles and switches a chat to one."""

import asyncio
from pathlib import Path

from msgspec.structs import replace

from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.types import Permissions
from fieldterm.errors import FieldtermError, describe


class SandboxChoice:
    """It is never stored, so that a document cannot switch the sandbox off."""

    def __init__(self) -> None:
        self._name = ""

    def applied_to(self, permissions: Permissions) -> Permissions:
        if not (permissions.scope and self._name):
            return permissions
        return replace(permissions, scope=replace(permissions.scope, sandbox=self._name))

    async def run_command(self, argument: str, scope: Scope | None) -> str:
        """`scope` is the client's own, without this choice."""
        if scope is None:
            raise FieldtermError(
                "This chat has no checkout, so it runs no commands. The setting box_sandbox"
                " confines boxes."
            )
        return await asyncio.to_thread(self._run, argument.strip(), scope)

    def _run(self, argument: str, scope: Scope) -> str:
        from fieldterm.sandbox.profile_files import choose_profile
        from fieldterm.sandbox.status import describe_profile

        name = {"": self._name, "reload": self._name, "reset": ""}.get(argument, argument)
        profile = choose_profile(Path(scope.root), name or scope.sandbox)
        self._name = name
        lines = [f"Sandbox: {describe_profile(profile)}."]
        if argument in ("", "reload"):
            lines += _profile_lines(profile.name.partition(",")[0])
        elif name:
            lines.append("That holds for new commands, until /sandbox reset or the engine stops.")
        return "\n".join(lines)


def _profile_lines(current: str) -> list[str]:
    from fieldterm.sandbox.profile_files import load_profile, profile_files

    lines = []
    for name in sorted(profile_files()):
        try:
            profile = load_profile(name)
            description = profile.description or f"{profile.mode} mode"
        except (FieldtermError, OSError) as error:
            description = describe(error)
        lines.append(f"{'*' if name == current else '·'} {name}: {description}")
    return lines
