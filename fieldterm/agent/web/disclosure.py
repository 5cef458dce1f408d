"""Checks each text that a tool is about to send to the web."""

from httpx2 import URL

from fieldterm.agent.tools.approvals import RefusedError
from fieldterm.agent.tools.definition import ToolContext
from fieldterm.agent.web.addresses import host_of, parse_url
from fieldterm.chatlog.redaction import KnownSecrets

ANY_SITE = "*"


async def require_consent(context: ToolContext, host: str) -> None:
    """Call this before the host is looked up, since a name can carry text too."""
    destination = f"web:{host}"
    if context.from_archive and not await context.may_send_archive_text(destination):
        raise RefusedError(
            f"Nothing was sent: this chat holds archive text, which may not go to {destination}."
        )


async def without_secrets(context: ToolContext, text: str) -> str:
    """What only looks like a secret is kept unless it may be the archive's, as in a signed link."""
    if context.from_archive:
        return await context.redact(text)
    return KnownSecrets(context.secret_values()).hide(text)


async def url_to_send(context: ToolContext, text: str) -> URL:
    url = parse_url(await without_secrets(context, text))
    await require_consent(context, host_of(url))
    return url
