"""Confines a document's kernel, and so its boxes and builds, if the person has asked for that."""

import os
import shutil
from pathlib import Path

from fieldterm.errors import FieldtermError, describe
from fieldterm.folders import make_private
from fieldterm.notebook.locations import (
    IN_BOX_VARIABLE,
    TASK_SANDBOX_VARIABLE,
    build_sockets_folder,
)
from fieldterm.notebook.runs.interpreter import completion_libraries, kernel_environment
from fieldterm.sandbox import bubblewrap
from fieldterm.sandbox.launch import Launch, Request, confine
from fieldterm.sandbox.layout import Needs
from fieldterm.sandbox.profile import real_path
from fieldterm.sandbox.profile_files import load_profile, user_choice, with_project_rules

_ENGINE_FOLDERS = ("boxes", "blobs", "chats", "conflicts", "outputs", "states")
_ENGINE_LOGS = ("history.jsonl", "ledger.jsonl")
# An interrupt goes to the whole group, and would end bwrap. The kernel sets its own handler.
_IGNORING_INTERRUPTS = ("/bin/sh", "-c", 'trap "" INT; exec "$@"', "sandbox")


def kernel_launch(argv: list[str], document: Path, working_folder: Path) -> Launch:
    """`argv` starts with the Python and the kernel's script. Raises if it may not run."""
    environment = kernel_environment(argv[0])
    task_profile = os.environ.get(TASK_SANDBOX_VARIABLE, "")
    # A task brings its own manifest, which must not choose what may be written.
    root = real_path(document if task_profile else working_folder)
    try:
        name = task_profile or user_choice("box_sandbox", "off")
        if name == "off":
            return Launch(argv, environment, "off")
        profile = load_profile(name)
        if not task_profile:
            profile = with_project_rules(profile, root)
        needs = _needs(Path(argv[1]), real_path(document), is_scratch=bool(task_profile))
        added = {name: environment[name] for name in ("MPLBACKEND", IN_BOX_VARIABLE)}
        # The kernel names its builds by process id, so it must share our ids.
        request = Request(argv, environment, root, added=added, needs=needs, own_process_ids=False)
        launch = confine(request, profile)
    except (FieldtermError, OSError) as error:
        raise FieldtermError(f"No kernel was started. {describe(error)}") from None
    if launch.mode == bubblewrap.NAME:
        launch.argv[:0] = _IGNORING_INTERRUPTS
    return launch


def kernel_pid(launch: Launch, started: int) -> int:
    """The id of the kernel itself, which under bubblewrap is a child of the process we started."""
    if launch.mode != bubblewrap.NAME:
        return started
    import psutil

    try:
        return psutil.Process(started).children()[0].pid
    except (psutil.Error, IndexError):
        return started


async def finish_kernel(launch: Launch, document: Path) -> str:
    """Clean up after a kernel. Returns what the person should be told, if anything."""
    if launch.mode == "off":
        return ""
    shutil.rmtree(build_sockets_folder(document), ignore_errors=True)
    return await launch.finish(0)


def _needs(script: Path, document: Path, is_scratch: bool) -> Needs:
    libraries = [Path(origin).parent for origin in completion_libraries().values()]
    writable = (make_private(document / "studies"), make_private(build_sockets_folder(document)))
    # The manifest names the next kernel's working folder, and is replaced on each edit, which
    # ends a mount over it. So its whole folder is protected, unless it is never opened again.
    protected = _engine_files(document) if is_scratch else [document]
    return Needs((script.parent, *libraries), writable, tuple(protected))


def _engine_files(document: Path) -> list[Path]:
    """What the engine writes. Each is made now, since only what exists can be protected."""
    for name in _ENGINE_LOGS:
        (document / name).touch(0o600)
    folders = [make_private(document / name) for name in _ENGINE_FOLDERS]
    return [*folders, *(document / name for name in _ENGINE_LOGS)]
