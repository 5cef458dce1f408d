import asyncio
from contextlib import asynccontextmanager

import httpx
from a2a.client import A2ACardResolver, ClientConfig, ClientFactory

from fieldterm.engine.a2a.server import listen, make_server, url_of
from fieldterm.files import write_atomically
from fieldterm.settings import settings_path
from tests.agent.helpers import eventually

TOKEN = "token-of-the-boat"


@asynccontextmanager
async def serving(executor, card_url=""):
    """Yields the address of a server on loopback."""
    with listen(0) as listener:
        server = make_server(executor, card_url or url_of(listener), TOKEN)
        running = asyncio.create_task(server.serve([listener]))
        await eventually(lambda: server.started)
        try:
            yield url_of(listener)
        finally:
            server.should_exit = True
            await running


@asynccontextmanager
async def sdk_client(url, token=TOKEN, version="1.0", **config):
    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60) as http:
        card = await A2ACardResolver(http, url).get_agent_card()
        offered = [each for each in card.supported_interfaces if each.protocol_version == version]
        del card.supported_interfaces[:]
        card.supported_interfaces.extend(offered)
        yield ClientFactory(ClientConfig(httpx_client=http, **config)).create(card)


def name_server(url, more="", token=TOKEN):
    """Put the server `boat` in the settings."""
    table = f'[a2a_servers.boat]\nurl = "{url}"\ntoken = "{token}"\n{more}'
    write_atomically(settings_path(), f'a2a_name = "shore"\n{table}')
