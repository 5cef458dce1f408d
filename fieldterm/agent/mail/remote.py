"""Mail to `name@machine`, which another protocol carries."""

import pkgutil

from fieldterm.agent.mail.message import Message
from fieldterm.agent.tools.definition import ToolContext
from fieldterm.errors import FieldtermError

SENDER = "fieldterm.agent.a2a.peer:send_mail"
"""Names an `async (message, context) -> None`, as `module:function`. It is imported when used."""


async def send_to_machine(message: Message, context: ToolContext) -> None:
    if not SENDER:
        raise FieldtermError("Mail cannot be sent to another machine.")
    await pkgutil.resolve_name(SENDER)(message, context)
