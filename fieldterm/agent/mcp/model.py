"""What an MCP server offers and answers."""

from typing import NamedTuple

from fieldterm.agent.tools.definition import JsonObject


class RemoteTool(NamedTuple):
    name: str
    description: str
    schema: JsonObject


class CallReply(NamedTuple):
    text: str
    pictures: list[bytes]
    is_error: bool


class DisconnectedError(Exception):
    """The connection ended before the server answered."""
