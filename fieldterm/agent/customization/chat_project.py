"""Joins one chat to the context files, skills and tool switches of its checkout and its person."""

from pathlib import Path

from fieldterm.agent.context import ContextPart, Warn
from fieldterm.agent.customization.context_files import context_file_parts
from fieldterm.agent.customization.skills.chat_skills import ChatSkills
from fieldterm.agent.customization.tool_switches import ToolSwitches
from fieldterm.agent.customization.trust import TrustCommand
from fieldterm.agent.host import Host
from fieldterm.agent.secrets.chat_secrets import ChatSecrets
from fieldterm.agent.tools.toolset import ToolSet
from fieldterm.agent.types import Permissions
from fieldterm.chatlog.sources.own.tree import LogTree


class ChatProject:
    def __init__(
        self, tools: ToolSet, tree: LogTree, secrets: ChatSecrets, host: Host, chat: str
    ) -> None:
        self._secrets = secrets
        self.skills = ChatSkills(tree, tools, secrets)
        self.switches = ToolSwitches(tools, host, chat)
        self.trust = TrustCommand(self.skills)

    def reload(self, permissions: Permissions) -> None:
        """Read the files afresh, for a message or a command that came with these permissions."""
        self.skills.reload(Path(permissions.scope.root) if permissions.scope else None)
        self.switches.apply(permissions)

    def context_parts(self, warn: Warn) -> list[ContextPart]:
        self.skills.warn_of_problems(warn)
        self.switches.warn_of_problems(warn)
        folder = self.skills.folder
        parts = context_file_parts(folder, warn) if folder else []
        if requests := self._secrets.requests:  # The instructions are logged too.
            return [part._replace(text=requests.text(part.text)) for part in parts]
        return parts
