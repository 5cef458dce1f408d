"""Children that another program runs. Their types are written `KIND:NAME`."""

from pkgutil import resolve_name
from typing import Protocol

from fieldterm.agent.tools.definition import ToolContext
from fieldterm.settings import load_settings

KINDS = {"a2a": "fieldterm.agent.a2a.peer:Peer"}
"""For each kind, the `module:callable` that takes NAME and returns a `RemoteChild`.

It is imported only when it is used, and raises FieldtermError for a name that it does not know.
"""


class RemoteChild(Protocol):
    async def approve(self, text: str, context: ToolContext) -> None:
        """Get the approval and consent that sending this needs, or raise FieldtermError.

        It is awaited during the parent's call, before each message of the parent's is sent.
        """

    async def ask(self, text: str) -> str:
        """Send a message and return the answer. Later calls go on with the same conversation.

        Cancelling this cancels the work. Any error becomes this child's own.
        """


def remote_types() -> dict[str, str]:
    """Return the description of each type that the settings offer."""
    description = "Another agent, which has neither this chat's tools nor its files."
    return {f"a2a:{name}": description for name in load_settings().a2a_servers}


def open_remote(type_name: str) -> RemoteChild | None:
    """Return None if the type is not of a remote kind."""
    kind, _, name = type_name.partition(":")
    if kind not in KINDS:
        return None
    child: RemoteChild = resolve_name(KINDS[kind])(name)
    return child
