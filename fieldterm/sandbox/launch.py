"""Turns a command into one that runs within a profile, or into one that says why it cannot."""

import asyncio
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from fieldterm.errors import FieldtermError, describe
from fieldterm.sandbox import bubblewrap, landlock, policy, seatbelt, shell_syntax
from fieldterm.sandbox.caches import CachedFolder
from fieldterm.sandbox.git_paths import UnmountablePaths, control_paths
from fieldterm.sandbox.layout import Layout, Needs, kernel_layout, policy_layout
from fieldterm.sandbox.profile import Profile, Programs, Resources, matches
from fieldterm.sandbox.profile_files import choose_profile
from fieldterm.sandbox.real_paths import real_path
from fieldterm.sandbox.storage import temporary_folder
from fieldterm.sandbox.wrapper import Confinement, UnavailableError, Wrapper

WRAPPERS: list[Wrapper] = [seatbelt] if sys.platform == "darwin" else [bubblewrap, landlock]
_REFUSE = 'printf "%s\\n" "$0" >&2; exit 127'
_SIGNS_OF_DENIAL = re.compile(
    "Read-only file system|Permission denied|Network is unreachable|Could not resolve host"
    "|failure in name resolution|EAI_AGAIN"
)


@dataclass(frozen=True)
class Request:
    argv: Sequence[str]
    environment: Mapping[str, str]
    """The inherited variables, which the profile filters."""
    root: Path
    script: str = ""
    """The shell text that `argv` runs, if it runs any."""
    added: Mapping[str, str] = field(default_factory=dict)
    """Our own variables, which are always passed."""
    needs: Needs = field(default_factory=Needs)
    own_process_ids: bool = True


@dataclass
class Launch:
    """Start `argv` in a session of its own with exactly `environment`, and then call `finish`."""

    argv: list[str]
    environment: dict[str, str]
    mode: str
    """What really confines it: a wrapper's name, `policy`, `off` or `refused`."""
    notice: str = ""
    """What the person should be told, such as a fall to policy mode."""
    caches: list[CachedFolder] = field(default_factory=list)
    watched: UnmountablePaths | None = None

    def explain_failure(self, output: str) -> str:
        """A hint for the model, which would otherwise try to repair what the sandbox denied."""
        if self.mode in ("off", "policy", "refused") or not _SIGNS_OF_DENIAL.search(output):
            return ""
        return (
            "The sandbox may have denied this. Do not work around it: tell the person, who can"
            " choose another profile, such as `/sandbox online` for the network."
        )

    async def finish(self, exit_code: int | None) -> str:
        """Clean up after the command. Returns what the person should be told, if anything."""
        notices = []
        if self.watched:
            notices += _problems_of(partial(_restore_git_files, self.watched))
        if exit_code == 0:
            for cache in self.caches:
                notices += await asyncio.to_thread(_problems_of, cache.save)
        return " ".join(notices)


async def prepare(
    argv: Sequence[str],
    environment: Mapping[str, str],
    root: Path,
    profile_name: str = "",
    *,
    script: str = "",
    added: Mapping[str, str] | None = None,
) -> Launch:
    """Prepare a command. If it is refused, the launch only prints the reason and exits with 127."""
    request = Request(argv, environment, real_path(root), script, added or {})
    try:
        return await asyncio.to_thread(
            lambda: confine(request, choose_profile(request.root, profile_name))
        )
    except (FieldtermError, OSError) as error:
        reason = f"Nothing was run. {describe(error)}".replace("\0", "")
        return Launch(["/bin/sh", "-c", _REFUSE, reason], {}, "refused")


def confine(request: Request, profile: Profile) -> Launch:
    """Like `prepare`, but it blocks, and a refusal is raised."""
    if profile.mode == "off":
        return Launch(list(request.argv), {**request.environment, **request.added}, "off")
    if profile.programs != Programs():
        policy.check_programs(profile.programs, _script(request))
    if profile.mode == "policy":
        return _checked(request, profile)
    try:
        wrapper = find_wrapper()
    except UnavailableError as error:
        if not profile.fall_back:
            raise FieldtermError(
                f"{error} Install bubblewrap, or choose the profile `policy` to run unconfined."
            ) from None
        launch = _checked(request, profile)
        launch.notice = f"{error} Policy mode stands in, and confines nothing. {launch.notice}"
        return launch
    return _wrapped(request, profile, wrapper)


def find_wrapper() -> Wrapper:
    """The first wrapper that works on this machine. Raises UnavailableError."""
    reasons = []
    for wrapper in WRAPPERS:
        try:
            wrapper.locate()
        except UnavailableError as error:
            reasons.append(str(error))
        else:
            return wrapper
    raise UnavailableError(f"This machine has no sandbox: {'; '.join(reasons)}.")


def _script(request: Request) -> shell_syntax.Script:
    if request.script:
        return shell_syntax.parse(request.script)
    return shell_syntax.Script((shell_syntax.Command(tuple(request.argv)),), (), understood=True)


def _checked(request: Request, profile: Profile) -> Launch:
    policy.check_script(profile, policy_layout(profile, request.root), _script(request))
    launch = Launch(list(request.argv), _environment(request, profile, ["*"]), "policy")
    _restore_caches(launch, profile, request.root, lambda entry: [])
    return launch


def _wrapped(request: Request, profile: Profile, wrapper: Wrapper) -> Launch:
    root = request.root
    temporary = temporary_folder(root)
    scratch = {"TMPDIR": str(temporary), "XDG_CACHE_HOME": str(temporary / "cache")}
    environment = scratch | _environment(request, profile, profile.environment.allow)
    needs = replace(request.needs, write=(*request.needs.write, temporary))
    layout = kernel_layout(profile, root, environment.get("PATH", ""), needs)
    if layout.access(Path(wrapper.locate())) == "write":
        raise FieldtermError(f"Confined code could replace {wrapper.locate()}, which confines it.")
    if layout.access(root) == "hidden":
        raise FieldtermError(f"The sandbox profile does not allow reading {root}.")

    confinement = Confinement(layout, temporary, profile.network.allow, request.own_process_ids)

    def wrap_copy(entry: Path) -> list[str]:
        with_entry = Layout(root, layout.rules | {entry: "write"})
        return wrapper.command(replace(confinement, layout=with_entry))

    launch = Launch([], environment, wrapper.NAME, wrapper.caveat(confinement))
    _restore_caches(launch, profile, root, wrap_copy)
    launch.argv = [*wrapper.command(confinement), *_limited(profile.resources), *request.argv]
    if profile.paths.protect_git:
        launch.watched = UnmountablePaths(control_paths(root))
    return launch


def _environment(request: Request, profile: Profile, allowed: Sequence[str]) -> dict[str, str]:
    inherited = {
        name: value for name, value in request.environment.items() if matches(name, allowed)
    }
    given = inherited | profile.environment.set
    kept = {name: given[name] for name in given if not matches(name, profile.environment.deny)}
    return {**kept, **request.added}


def _limited(resources: Resources) -> list[str]:
    """A shell that sets the limits. It also makes a missing program exit 127, as it would alone."""
    steps = []
    if resources.memory_mb:
        # Not -v: JavaScript's and Go's runtimes reserve far more addresses than they use.
        steps.append(f"ulimit -d {resources.memory_mb * 1024}")
    if resources.cpu_seconds:
        steps.append(f"ulimit -t {resources.cpu_seconds}")
    return ["/bin/sh", "-c", " && ".join([*steps, 'exec "$@"']), "sandbox"]


def _restore_caches(
    launch: Launch, profile: Profile, root: Path, wrap: Callable[[Path], list[str]]
) -> None:
    launch.caches = [CachedFolder(cache, root, wrap) for cache in profile.caches]
    problems = [problem for cache in launch.caches for problem in _problems_of(cache.restore)]
    launch.notice = " ".join([launch.notice, *problems]).strip()


def _restore_git_files(watched: UnmountablePaths) -> None:
    if restored := watched.restore():
        names = ", ".join(map(str, restored))
        raise FieldtermError(f"The sandbox undid a change to {names}, which could run programs.")


def _problems_of(step: Callable[[], None]) -> list[str]:
    """Run a step whose failure is worth a notice, but must not fail the command."""
    try:
        step()
    except (FieldtermError, OSError) as error:
        return [describe(error)]
    return []
