"""A profile: the rules for what confined code may run, read, write and use."""

import os
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from fieldterm.errors import FieldtermError
from fieldterm.sandbox.host_paths import shared_folders
from fieldterm.sandbox.real_paths import is_within, real_path

NamePattern = Annotated[str, Meta(pattern=r"^[^\s/?\[\x00]+$")]
"""A name, in which `*` stands for any text."""
PlainPath = Annotated[str, Meta(pattern=r"^[^*\x00]+$")]
"""A file, or a folder with all that is in it. Unless absolute, it starts at the working folder."""
VariableName = Annotated[str, Meta(pattern=r"^[A-Za-z_]\w*$")]
Limit = Annotated[int, Meta(ge=0, le=1 << 30)]
"""0 is no limit."""
Mode = Literal["off", "policy", "kernel"]

_MODES_BY_STRENGTH: tuple[Mode, ...] = ("off", "policy", "kernel")
_USUAL_VARIABLES = (
    "PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "TZ", "LANG", "LANGUAGE", "LC_*",
    "NO_COLOR", "PAGER", "EMAIL", "GIT_AUTHOR_*", "GIT_COMMITTER_*", "GIT_EDITOR", "GIT_PAGER",
    "GIT_TERMINAL_PROMPT", "XDG_CONFIG_HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH",
    "JAVA_HOME", "GOPATH", "GOROOT", "CARGO_HOME", "RUSTUP_HOME", "SSL_CERT_*",
)  # fmt: skip


class _Table(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Programs(_Table, frozen=True):
    allow: tuple[NamePattern, ...] = ("*",)
    deny: tuple[NamePattern, ...] = ()


class Network(_Table, frozen=True):
    allow: bool = False


class Paths(_Table, frozen=True):
    read: tuple[PlainPath, ...] = ("/",)
    write: tuple[PlainPath, ...] = (".",)
    deny: tuple[PlainPath, ...] = ()
    protect_git: bool = True


class Environment(_Table, frozen=True):
    allow: tuple[NamePattern, ...] = _USUAL_VARIABLES
    deny: tuple[NamePattern, ...] = ()
    set: dict[VariableName, Annotated[str, Meta(pattern=r"^[^\x00]*$")]] = {}


class Resources(_Table, frozen=True):
    memory_mb: Limit = 0
    cpu_seconds: Limit = 0


class Cache(_Table, frozen=True):
    path: PlainPath
    key_files: Annotated[tuple[PlainPath, ...], Meta(min_length=1)]
    days: Annotated[float, Meta(gt=0, le=3650)] = 14


class Profile(_Table, frozen=True):
    name: str
    description: str = ""
    mode: Mode = "policy"
    fall_back: bool = False
    """Whether policy mode stands in when this machine cannot do kernel mode."""
    programs: Programs = Programs()
    network: Network = Network()
    paths: Paths = Paths()
    environment: Environment = Environment()
    resources: Resources = Resources()
    caches: tuple[Cache, ...] = ()


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def allowed_paths(paths: Iterable[str], root: Path) -> list[Path]:
    """Resolve an allow-list. A link in the working folder must not be able to widen it."""
    resolved = []
    for path in paths:
        written = Path(os.path.normpath(root / os.path.expanduser(path)))
        real = real_path(written)
        if is_within(written, [root]) and not is_within(real, [root]):
            raise FieldtermError(f"The profile allows {path}, but that is a link out of {root}.")
        resolved.append(real)
    return resolved


def tightened(user: Profile, project: Profile, root: Path) -> Profile:
    """What both profiles allow. Only the user's can set variables or keep caches."""
    return replace(
        user,
        name=f"{user.name}, tightened by the project",
        mode=max(user.mode, project.mode, key=_MODES_BY_STRENGTH.index),
        fall_back=_may_fall_back(user) and _may_fall_back(project),
        programs=Programs(
            _common_names(user.programs.allow, project.programs.allow),
            user.programs.deny + project.programs.deny,
        ),
        network=Network(user.network.allow and project.network.allow),
        paths=Paths(
            _common_paths(user.paths.read + user.paths.write, project.paths.read, root),
            _common_paths(user.paths.write, project.paths.write, root),
            user.paths.deny + project.paths.deny,
            user.paths.protect_git or project.paths.protect_git,
        ),
        environment=Environment(
            _common_names(user.environment.allow, project.environment.allow),
            user.environment.deny + project.environment.deny,
            user.environment.set,
        ),
        resources=Resources(
            _lower_limit(user.resources.memory_mb, project.resources.memory_mb),
            _lower_limit(user.resources.cpu_seconds, project.resources.cpu_seconds),
        ),
    )


def _may_fall_back(profile: Profile) -> bool:
    return profile.fall_back or profile.mode != "kernel"


def _common_names(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    common = [pattern for pattern in first if matches(pattern, second)]
    common += [pattern for pattern in second if matches(pattern, first)]
    return tuple(dict.fromkeys(common))


def _common_paths(user: Iterable[str], project: Iterable[str], root: Path) -> tuple[str, ...]:
    user_paths, project_paths = allowed_paths(user, root), allowed_paths(project, root)
    common = [path for path in user_paths if is_within(path, project_paths)]
    for path in project_paths:
        if any(_opens(folder, path, root) for folder in user_paths):
            common.append(path)
    return tuple(dict.fromkeys(map(str, common)))


def _opens(folder: Path, path: Path, root: Path) -> bool:
    """`/` does not open `/run/docker.sock`, so a project must not get that by naming it."""
    closed = [*shared_folders(), Path("/dev"), Path("/proc")]
    between = [place for place in closed if folder in place.parents]
    return is_within(path, [folder]) and (is_within(path, [root]) or not is_within(path, between))


def _lower_limit(*limits: int) -> int:
    return min((limit for limit in limits if limit), default=0)
