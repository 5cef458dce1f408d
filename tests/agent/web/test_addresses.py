"""Addresses are only judged here. Nothing is looked up, and no connection is made."""

from ipaddress import ip_address

import pytest

from fieldterm.agent.web.addresses import allowed_addresses, is_public, parse_url
from fieldterm.errors import FieldtermError

PRIVATE = [
    "127.0.0.1", "127.9.9.9", "0.0.0.0", "10.1.2.3", "172.16.0.1", "172.31.255.255", "192.168.1.1",
    "169.254.7.7", "100.64.0.1", "192.0.0.77", "198.18.0.1", "224.0.0.1", "255.255.255.255",
    "::", "::1", "fe80::1", "fd00::1", "fec0::1", "ff0e::1", "::ffff:10.1.2.3", "::10.1.2.3",
    "64:ff9b::10.1.2.3", "64:ff9b:1::1", "2002:a01:203::1", "2001::1",
]  # fmt: skip
PUBLIC = ["11.0.0.1", "172.32.0.1", "2a00::1", "::ffff:11.0.0.1", "64:ff9b::11.0.0.1"]


def test_which_addresses_are_public():
    assert [text for text in PRIVATE + PUBLIC if is_public(ip_address(text))] == PUBLIC


@pytest.mark.parametrize(
    ("url", "allowed", "is_refused"),
    [
        ("http://wiki.test", [], True),
        ("http://mixed.test", [], True),
        ("http://public.test", [], False),
        ("http://WIKI.test:81", ["Wiki.test"], False),
        ("https://wiki.test", ["wiki.test:443"], False),
        ("http://wiki.test", ["wiki.test:443"], True),
        ("http://mixed.test", ["wiki.test"], True),
        ("http://wiki.test", ["10.0.0.0/8"], False),
        ("http://wiki.test", ["10.9.0.0/16", "fd00::/8", ""], True),
        ("http://[fd00::1]:81", ["[fd00::1]:81"], False),
        ("http://[fd00::1]:82", ["[fd00::1]:81"], True),
    ],
)
async def test_a_private_address_is_refused_unless_it_is_listed(names, url, allowed, is_refused):
    names["wiki.test"], names["public.test"] = ["10.1.2.3"], ["11.0.0.1"]
    names["mixed.test"] = ["11.0.0.1", "10.1.2.3"]
    if is_refused:
        with pytest.raises(FieldtermError, match="web_allow_private"):
            await allowed_addresses(parse_url(url), allowed)
    else:
        assert await allowed_addresses(parse_url(url), allowed)


def test_only_web_addresses_are_taken():
    assert parse_url(" harbour.test/tides ") == "https://harbour.test/tides"
    for text in (
        "", "http://", "file:///notes.txt", "ftp://harbour.test", "chrome://version",
        "javascript:alert(1)", "data:text/html,hi", "view-source:http://harbour.test",
        "http://a:b@harbour.test", "http://harbour.test:0", "http://harbour.test:70000",
        "http://[::1", "http://harbour.test/\nHost: other", "http://\ud800",
    ):  # fmt: skip
        with pytest.raises(FieldtermError):
            parse_url(text)
