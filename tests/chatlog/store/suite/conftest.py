"""A test in this folder runs once on each back end, unless it names one."""

from collections import namedtuple

import pytest

from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.store import Archive
from fieldterm.folders import data_folder, make_private
from tests.archives import write_all
from tests.chatlog.store.coding_logs import gauge_chat, moon_chats

CodingChats = namedtuple("CodingChats", "gauge moon agent")


@pytest.fixture(params=["sqlite", "postgres"])
def archive(request, home):
    """On PostgreSQL it is opened by an ordinary member, whom the policies bind."""
    if request.param == "postgres":
        url = request.getfixturevalue("team_database").add_member("ann", "tides", "orchard")
        opened = Archive.open_team(url, make_private(data_folder()))
    else:
        opened = Archive.open()
    with opened:
        yield opened


@pytest.fixture
def store(archive):
    return archive.store


@pytest.fixture
def add(archive, home):
    """Index some logs, and return the ids of their chats."""

    def add(*logs):
        write_all(logs, home)
        index(archive)
        return [archive.find(log.name).id for log in logs]

    return add


@pytest.fixture
def coding(add):
    return CodingChats(*add(gauge_chat(), *moon_chats()))
