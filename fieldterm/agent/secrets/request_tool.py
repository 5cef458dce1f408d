"""The tool `request_secret`. The model reads its docstring."""

import asyncio
from collections.abc import Callable

from fieldterm.agent.secret_answer import check_secret_name
from fieldterm.agent.secrets.chat_secrets import ChatSecrets
from fieldterm.agent.secrets.saved import save_secret
from fieldterm.agent.tools.approvals import Approvals
from fieldterm.agent.tools.definition import Tool, ToolContext, ToolResult, tool
from fieldterm.errors import FieldtermError, describe


class SecretTool:
    """`has_scope` says whether the chat has a checkout, without which no command could use one."""

    def __init__(
        self, secrets: ChatSecrets, approvals: Approvals, has_scope: Callable[[], bool]
    ) -> None:
        self._secrets = secrets
        self._approvals = approvals
        self._has_scope = has_scope
        self._tool = tool(self.request_secret, "chat", "AGENT_STATE", exposure="on_demand")

    def tools(self) -> list[Tool]:
        return [self._tool] if self._has_scope() else []

    async def request_secret(self, context: ToolContext, name: str, reason: str) -> ToolResult:
        """Ask the person for a key or password. You never see it; commands get it as $NAME."""
        check_secret_name(name)
        if name in self._secrets.variables:
            return ToolResult({"given": True, "name": name})
        if not context.can_ask:
            return ToolResult({"given": False, "message": "Nobody is there to ask."})
        answer = await self._approvals.ask_for_secret(name, reason)
        if answer is None:
            return ToolResult({"given": False, "message": "The person declined."})
        value = answer.value.strip()
        self._secrets.add(answer.name, value)
        data = {"given": True, "name": answer.name}
        if answer.save and context.scope:
            try:
                await asyncio.to_thread(save_secret, context.scope.root, answer.name, value)
            except (FieldtermError, OSError) as error:
                data["message"] = f"It holds for this chat, but was not saved: {describe(error)}"
        return ToolResult(data)
