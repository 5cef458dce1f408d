"""`mcp --doc` tells its client when a box adds a tool."""

import asyncio
import os

from mcp import Client, StdioServerParameters, types

from tests.agent.helpers import COUNTER
from tests.cli.test_ask import FIELDTERM
from tests.engine.helpers import BoxDriver


def served(document, **options):
    command = StdioServerParameters(
        command=str(FIELDTERM[0]), args=["mcp", "--doc", str(document)], env=dict(os.environ)
    )
    return Client(command, **options)


async def tool_names(client):
    return {tool.name for tool in (await client.list_tools()).tools}


async def test_a_client_that_subscribes_is_told(document):
    async with served(document) as client, client.listen(tools_list_changed=True) as changes:
        assert client.server_capabilities.tools.list_changed
        assert "bump" not in await tool_names(client)
        BoxDriver(document).run("Counter", COUNTER)
        await asyncio.wait_for(anext(aiter(changes)), 30)
        assert "bump" in await tool_names(client)


async def test_a_client_of_an_earlier_protocol_is_notified(document):
    notified = asyncio.Event()

    async def on_message(message):
        if isinstance(message, types.ToolListChangedNotification):
            notified.set()

    async with served(document, mode="legacy", message_handler=on_message) as client:
        assert client.server_capabilities.tools.list_changed
        assert "bump" not in await tool_names(client)
        BoxDriver(document).run("Counter", COUNTER)
        await asyncio.wait_for(notified.wait(), 30)
        assert "bump" in await tool_names(client)
