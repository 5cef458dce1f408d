"""Gathers a chat's tool switches from the person, the project, the chat and the flags."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any, cast, get_args

import msgspec
from msgspec import Struct

from fieldterm.agent.context import Warn
from fieldterm.agent.host import Host
from fieldterm.agent.project.consent import has_consent
from fieldterm.agent.project.settings import PROJECT_SETTINGS, load_project_settings
from fieldterm.agent.tools.selection import Switch, ToolSelection
from fieldterm.agent.tools.toolset import ToolSet
from fieldterm.agent.types import Permissions
from fieldterm.blobs import digest_of
from fieldterm.chatlog.text import format_count, one_line
from fieldterm.errors import FieldtermError, describe
from fieldterm.files import write_atomically
from fieldterm.folders import config_folder
from fieldterm.settings import LoadMode, flattened, load_settings

VERSION = 1
_MODES = get_args(LoadMode)
_USAGE = f"Write /tools, /tools on|off NAME…, /tools mode {'|'.join(_MODES)}, or /tools reset."
_BY_CHAT = "/tools in this chat"


class _Choices(Struct):
    """One layer of choices. A chat's is stored outside its document, which anyone may have made."""

    version: int = VERSION
    tools: dict[str, bool] = {}
    load_tools: LoadMode | None = None


class ToolSwitches:
    def __init__(self, tools: ToolSet, host: Host, chat: str) -> None:
        self._tools = tools
        self._host = host
        self._name = digest_of(f"{host.folder}\0{chat}".encode(errors="surrogateescape"))
        self._permissions = Permissions()
        self._problems: list[str] = []

    def apply(self, permissions: Permissions) -> None:
        """Read every layer afresh, and give the result to the chat's tools."""
        self._permissions = permissions
        self._problems = []
        settings = load_settings()
        layers = {
            "the settings": _Choices(tools=settings.tools, load_tools=settings.load_tools),
            "the project's settings": self._project_choices(settings.tools, settings.load_tools),
            _BY_CHAT: self._chat_choices(),
            "a flag": _Choices(tools=permissions.tools, load_tools=permissions.load_tools),
        }
        switches = [
            Switch(pattern, is_on, source)
            for source, choices in layers.items()
            for pattern, is_on in choices.tools.items()
        ]
        modes = [choices.load_tools for choices in layers.values() if choices.load_tools]
        in_checkout = permissions.scope is not None
        has_boxes = self._host.has_boxes()
        self._tools.selection = ToolSelection(switches, modes[-1], in_checkout, has_boxes)

    def warn_of_problems(self, warn: Warn) -> None:
        for problem in self._problems:
            warn(problem)
        for switch in self._tools.selection.switches:
            # The settings also serve chats in a checkout, which have more tools.
            must_match = self._permissions.scope or switch.source == "a flag"
            if must_match and (problem := self._unknown(switch)):
                warn(problem)

    async def command(self, argument: str) -> str:
        """`/tools`. A change holds from the next call or request, even during a turn."""
        choices = self._chat_choices()
        match argument.replace(",", " ").split():
            case []:
                return self._listing()
            case ["on" | "off" as state, *patterns] if patterns:
                for pattern in patterns:
                    choices.tools.pop(pattern, None)  # So that it comes last, and wins.
                    choices.tools[pattern] = state == "on"
                self._save(choices)
                switches = [Switch(pattern, state == "on", _BY_CHAT) for pattern in patterns]
                return "\n".join(map(self._outcome, switches))
            case ["mode", mode] if mode in _MODES:
                choices.load_tools = cast(LoadMode, mode)
            case ["reset"]:
                choices = _Choices()
            case _:
                raise FieldtermError(_USAGE)
        self._save(choices)
        return self._listing()

    def _outcome(self, switch: Switch) -> str:
        if problem := self._unknown(switch):
            return problem
        names = [name for name in self._tools.available() if switch.matches(name)]
        on = self._tools.by_name()
        changed = [name for name in names if (name in on) == switch.is_on]
        held = [name for name in names if name not in changed]
        lines = []
        if changed:
            lines.append(f"{'On' if switch.is_on else 'Off'}: {self._format_names(changed)}.")
        if held:
            lines.append(f"A flag, which wins, has decided for {self._format_names(held)}.")
        return "\n".join(lines)

    def _unknown(self, switch: Switch) -> str:
        """A server's tools appear only once it has connected, so their names are not checked."""
        names = self._tools.available()
        if switch.pattern.startswith("mcp__") or any(map(switch.matches, names)):
            return ""
        similar = get_close_matches(switch.pattern, [tool.name for tool in names.values()], 1)
        hint = f" Did you mean {similar[0]}?" if similar else ""
        pattern = one_line(switch.pattern, 80)
        return f"No tool here matches '{pattern}', which is named by {switch.source}.{hint}"

    def _listing(self) -> str:
        tools = self._tools
        offered = {tool.wire_name: tool for tool in tools.offered()}
        groups: dict[str, list[str]] = {"Sent": [], "On demand": []}
        for name, tool in tools.available().items():
            if reason := tools.why_off(name):
                group = f"Off, by {reason}"
            elif tool.exposure == "programs":
                group = "For programs"
            else:
                group = "Sent" if name in offered else "On demand"
            groups.setdefault(group, []).append(name)
        size = len(msgspec.json.encode([tool.declaration for tool in offered.values()])) // 4
        lines = [
            f"The load mode is {tools.selection.mode}: {format_count(len(offered), 'tool')} sent,"
            f" in about {size:,} tokens."
        ]
        lines += [f"{key}: {self._format_names(names)}" for key, names in groups.items() if names]
        self.warn_of_problems(lines.append)
        return "\n".join(lines)

    def _format_names(self, wire_names: list[str]) -> str:
        tools = self._tools.available()
        return ", ".join(tools[name].name for name in wire_names)

    def _project_choices(self, users_tools: dict[str, bool], users_mode: LoadMode) -> _Choices:
        """Without consent a project may only take tools away."""
        if self._permissions.scope is None:
            return _Choices()
        try:
            settings = load_project_settings(self._permissions.scope.root)
            settings.values["tools"] = flattened(settings.get("tools", dict[str, Any], {}))
            choices = _Choices(
                tools=settings.get("tools", dict[str, bool], {}),
                load_tools=settings.get("load_tools", cast(type[Any], LoadMode), None),
            )
        except (FieldtermError, OSError) as error:
            self._problems.append(f"The project's choice of tools is not used: {describe(error)}")
            return _Choices()

        user_restricts = users_mode == "minimal" or not all(users_tools.values())
        if user_restricts and not has_consent(settings.file):
            allowed = _Choices(
                tools={pattern: False for pattern, is_on in choices.tools.items() if not is_on},
                load_tools=None if users_mode == "minimal" else choices.load_tools,
            )
            if allowed != choices:
                self._problems.append(f"{PROJECT_SETTINGS} cannot turn tools on before /trust.")
            return allowed
        return choices

    def _path(self) -> Path:
        return config_folder() / "chat-tools" / f"{self._name}.json"

    def _chat_choices(self) -> _Choices:
        try:
            choices = msgspec.json.decode(self._path().read_bytes(), type=_Choices)
        except FileNotFoundError:
            return _Choices()
        except (OSError, ValueError, msgspec.DecodeError) as error:
            self._problems.append(f"{self._path()} is not used: {error}. /tools reset replaces it.")
            return _Choices()
        if choices.version > VERSION:
            self._problems.append(f"{self._path()} is not used: a later fieldterm wrote it.")
            return _Choices()
        return choices

    def _save(self, choices: _Choices) -> None:
        write_atomically(self._path(), msgspec.json.encode(choices))
        self.apply(self._permissions)
