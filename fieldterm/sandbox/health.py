"""The sandbox's part of `fieldterm doctor`."""

from msgspec import Struct

from fieldterm.errors import FieldtermError, describe
from fieldterm.sandbox.profile_files import (
    DEFAULT_PROFILE,
    load_profile,
    profile_files,
    user_choice,
)
from fieldterm.sandbox.status import describe_profile


class SandboxHealth(Struct):
    commands: str
    boxes: str
    problems: list[str]


def sandbox_health() -> SandboxHealth:
    problems = []
    for name in profile_files():
        try:
            load_profile(name)
        except (FieldtermError, OSError) as error:
            problems.append(describe(error))

    def describe_choice(setting: str, default: str) -> str:
        try:
            return describe_profile(load_profile(user_choice(setting, default)))
        except (FieldtermError, OSError) as error:
            problems.append(describe(error))
            return "unusable, so nothing can run"

    commands = describe_choice("sandbox", DEFAULT_PROFILE)
    boxes = describe_choice("box_sandbox", "off")
    return SandboxHealth(commands, boxes, list(dict.fromkeys(problems)))
