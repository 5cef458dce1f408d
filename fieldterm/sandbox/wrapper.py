"""What the programs that confine a command have in common."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from fieldterm.errors import FieldtermError, describe
from fieldterm.sandbox.layout import Layout

_working_probes: set[tuple[str, ...]] = set()


class UnavailableError(FieldtermError):
    """This machine lacks a wrapper, or refuses to run it."""


@dataclass(frozen=True)
class Confinement:
    layout: Layout
    temporary: Path
    network: bool
    own_process_ids: bool = True
    """False for a process that tells us the ids of its children."""


class Wrapper(Protocol):
    """Each wrapper is a module. Its rules go in its arguments, so no file of them can be forged."""

    NAME: str

    def locate(self) -> str:
        """Return the wrapper's program, having seen it work. Raises UnavailableError."""

    def command(self, confinement: Confinement) -> list[str]:
        """Return the words that go before a command."""

    def caveat(self, confinement: Confinement) -> str:
        """Say what the profile allows and this wrapper cannot."""


def find_program(name: str) -> str:
    if path := shutil.which(name):
        return str(Path(path).resolve())
    raise UnavailableError(f"{name} is not installed")


def probe(name: str, *command: str) -> None:
    """Raise unless the command succeeds. Only success is remembered, so a repair counts at once."""
    if command in _working_probes:
        return
    try:
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, env={}, timeout=10
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UnavailableError(f"{name} cannot be run ({describe(error)})") from None
    if result.returncode:
        reason = " ".join(result.stderr.decode(errors="replace").split())[-200:]
        raise UnavailableError(f"{name} was refused ({reason or f'exit {result.returncode}'})")
    _working_probes.add(command)
