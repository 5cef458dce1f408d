"""Confines a document's kernel, and so its boxes and builds, if the person has asked for that."""

import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from fieldterm.errors import FieldtermError, describe
from fieldterm.folders import make_private
from fieldterm.notebook.locations import (
    ASSETS_VARIABLE,
    IN_BOX_VARIABLE,
    TASK_SANDBOX_VARIABLE,
    build_sockets_folder,
    models_folder,
)
from fieldterm.notebook.runs.interpreter import completion_libraries, kernel_environment

if TYPE_CHECKING:
    from fieldterm.sandbox.launch import Launch

_ENGINE_FOLDERS = ("boxes", "blobs", "chats", "conflicts", "outputs", "states")
_ENGINE_LOGS = ("history.jsonl", "ledger.jsonl")
# An interrupt goes to the whole group, and would end bwrap. The kernel sets its own handler.
_IGNORING_INTERRUPTS = ("/bin/sh", "-c", 'trap "" INT; exec "$@"', "sandbox")


class KernelSandbox:
    def __init__(self, document: Path) -> None:
        self._document = document.resolve()
        self._launch: Launch | None = None

    @property
    def notice(self) -> str:
        """What the person should be told about the sandbox of the latest kernel."""
        return self._launch.notice if self._launch else ""

    def prepare(
        self, python: str, script: Path, working_folder: Path
    ) -> tuple[list[str], dict[str, str]]:
        """Return the command and the environment for a new kernel. Raises if it may not run."""
        from fieldterm.sandbox.profile_files import user_choice

        self._launch = None
        task_profile = os.environ.get(TASK_SANDBOX_VARIABLE, "")
        try:
            name = task_profile or user_choice("box_sandbox", "off")
            if name == "off":
                return [python, str(script)], self._environment(python)
            self._launch = self._confine(python, script, working_folder, name, bool(task_profile))
        except (FieldtermError, OSError) as error:
            raise FieldtermError(f"No kernel was started. {describe(error)}") from None
        prefix = _IGNORING_INTERRUPTS if self._is_bubblewrap else ()
        return [*prefix, *self._launch.argv], self._launch.environment

    def kernel_pid(self, started: int) -> int:
        """Under bubblewrap, the kernel is a child of the process that we started."""
        if not self._is_bubblewrap:
            return started
        import psutil

        try:
            return psutil.Process(started).children()[0].pid
        except (psutil.Error, IndexError):
            return started

    async def finish(self) -> str:
        """Clean up after a kernel. Returns what the person should be told, if anything."""
        if self._launch is None:
            return ""
        shutil.rmtree(build_sockets_folder(self._document), ignore_errors=True)
        return await self._launch.finish(0)

    @property
    def _is_bubblewrap(self) -> bool:
        return self._launch is not None and self._launch.mode == "bubblewrap"

    def _environment(self, python: str) -> dict[str, str]:
        return kernel_environment(python) | {ASSETS_VARIABLE: str(self._document / "files")}

    def _confine(
        self, python: str, script: Path, working_folder: Path, name: str, is_task: bool
    ) -> "Launch":
        from fieldterm.sandbox.launch import Request, confine
        from fieldterm.sandbox.layout import Needs
        from fieldterm.sandbox.profile_files import load_profile, with_project_rules

        document = self._document
        if is_task:
            # A task brings its own manifest, which must not choose what may be written.
            root = document
            profile = load_profile(name)
            protected = _engine_files(document)
        else:
            root = working_folder.resolve()
            profile = with_project_rules(load_profile(name), root)
            # The manifest names the next kernel's working folder. Each edit replaces that file,
            # which would end a mount over it, so its whole folder is protected.
            protected = [document]
        libraries = [Path(origin).parent for origin in completion_libraries().values()]
        models = make_private(models_folder())
        writable = [document / "studies", build_sockets_folder(document)]
        environment = self._environment(python)
        request = Request(
            [python, str(script)],
            environment,
            root,
            added={
                key: environment[key] for key in ("MPLBACKEND", IN_BOX_VARIABLE, ASSETS_VARIABLE)
            },
            needs=Needs(
                read=(script.parent, script.parents[2] / "compute", models, *libraries),
                write=tuple(map(make_private, writable)),
                read_only=tuple(protected),
            ),
            own_process_ids=False,  # The kernel names its builds to us by process id.
        )
        return confine(request, profile)


def _engine_files(document: Path) -> list[Path]:
    """What the engine writes. Each is made now, since only what exists can be protected."""
    for name in _ENGINE_LOGS:
        (document / name).touch(0o600)
    folders = [make_private(document / name) for name in _ENGINE_FOLDERS]
    return [*folders, *(document / name for name in _ENGINE_LOGS)]
