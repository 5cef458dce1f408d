"""Decides which addresses the web tools may connect to."""

import asyncio
import re
import socket
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from httpx2 import URL, InvalidURL

from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError

Address = IPv4Address | IPv6Address
_DEFAULT_PORTS = {"http": 80, "https": 443}
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?!\d)", re.IGNORECASE)  # Not a host and its port.
_NAT64 = ip_network("64:ff9b::/96")
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")  # Older Pythons call most of this global.


def parse_url(text: str) -> URL:
    """Return an http or https URL. With no scheme, it is https. Raises FieldtermError."""
    text = text.strip()
    shown = one_line(text, 100)
    try:
        url = URL(text if _SCHEME.match(text) else f"https://{text}")
        has_host = bool(url.host)
    except (InvalidURL, UnicodeError) as error:
        raise FieldtermError(f"'{shown}' is not a web address: {error}") from None
    if url.scheme not in _DEFAULT_PORTS or not has_host:
        raise FieldtermError(f"'{shown}' is not an http:// or https:// address.")
    if url.userinfo:
        raise FieldtermError("An address with a user name or a password in it is not opened.")
    if not 0 < port_of(url) < 65536:
        raise FieldtermError(f"'{shown}' has a port that is not between 1 and 65535.")
    return url


def port_of(url: URL) -> int:
    return _DEFAULT_PORTS[url.scheme] if url.port is None else url.port


def host_of(url: URL) -> str:
    """The host in ASCII, in which one name cannot pass for another."""
    return url.raw_host.decode("ascii")


def is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        if embedded := _embedded_ipv4(address):
            return is_public(embedded)
        if address.is_site_local:
            return False
    is_special = address.is_multicast or address.is_reserved or address in _PROTOCOL_ASSIGNMENTS
    return address.is_global and not is_special


def _embedded_ipv4(address: IPv6Address) -> IPv4Address | None:
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour


async def allowed_addresses(url: URL, allow_private: Sequence[str]) -> list[Address]:
    """Return the addresses of a URL's host, or raise FieldtermError if any is refused.

    Connect to one of these and never to the name, since a second lookup could answer differently.
    """
    host = host_of(url)
    try:
        addresses = [ip_address(host)]
    except ValueError:
        addresses = await look_up(host)
    endpoint = f"[{host}]:{port_of(url)}" if ":" in host else f"{host}:{port_of(url)}"
    if {host, endpoint} & {entry.lower() for entry in allow_private}:
        return addresses
    for address in addresses:
        if not is_public(address) and not any(_is_in(address, entry) for entry in allow_private):
            raise FieldtermError(
                f"Refused: {host} is a private address. The person can allow it by adding"
                f' "{endpoint}" to the setting web_allow_private.'
            )
    return addresses


async def look_up(host: str) -> list[Address]:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise FieldtermError(f"The host {host} was not found: {error}") from None
    return list(dict.fromkeys(ip_address(entry[4][0]) for entry in found))


def _is_in(address: Address, entry: str) -> bool:
    try:
        return address in ip_network(entry, strict=False)
    except ValueError:  # The entry is a host's name.
        return False
