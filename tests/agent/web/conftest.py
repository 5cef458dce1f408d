from ipaddress import ip_address

import pytest
import tomlkit

from fieldterm.agent.web import addresses
from fieldterm.agent.web.search_engines import ENGINES
from fieldterm.errors import FieldtermError
from fieldterm.files import write_atomically
from fieldterm.settings import settings_path
from tests.agent.web.sites import Site


class Names(dict):
    """Stands in for DNS, so that no test looks a name up."""

    def __init__(self):
        super().__init__({"harbour.test": ["127.0.0.1"]})
        self.asked = []

    async def look_up(self, host):
        self.asked.append(host)
        if host not in self:
            raise FieldtermError(f"The host {host} was not found.")
        return [ip_address(address) for address in self[host]]


@pytest.fixture(autouse=True)
def names(monkeypatch):
    names = Names()
    monkeypatch.setattr(addresses, "look_up", names.look_up)
    return names


@pytest.fixture
def site():
    yield (server := Site())
    server.stop()


@pytest.fixture
def private_site():
    """A site that the settings do not allow."""
    yield (server := Site())
    server.stop()


@pytest.fixture
def configure(site):
    """Switches the web on, with `site` allowed and standing in for every search engine."""

    def configure(**settings):
        usual = {
            "web": True,
            "web_allow_private": [site.address, f"harbour.test:{site.port}"],
            "web_search_urls": {name: f"{site.url}/{name}" for name in ENGINES},
        }
        write_atomically(settings_path(), tomlkit.dumps(usual | settings))

    configure()
    return configure
