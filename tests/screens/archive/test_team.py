"""The app on a team's archive, which it reaches through a proxy that can stall."""

import asyncio
import threading
from contextlib import closing
from pathlib import Path

import pytest

import fieldterm.demo
from fieldterm.chatlog.indexing.batch import Batch, FileRecord
from fieldterm.chatlog.projects.update import update_projects
from fieldterm.chatlog.sources.reader import Reading
from fieldterm.chatlog.store.lens_interface import PushedLens, TeamLens
from fieldterm.chatlog.store.merge import ChatMerger
from fieldterm.chatlog.store.postgres import database
from fieldterm.chatlog.store.postgres.connection import TimedConnection
from fieldterm.chatlog.store.preloading import PreloadingArchive
from fieldterm.chatlog.team.connection import open_team_archive
from fieldterm.chatlog.team.settings import changing_team_settings
from fieldterm.demo.chat_files import SOURCE, read_chat_file
from fieldterm.screens.app import FieldtermApp
from fieldterm.screens.archive.people_suggester import PeopleSuggester
from fieldterm.screens.saved_state.store import StateStore
from fieldterm.screens.services import team_session
from fieldterm.screens.services.indexer import Indexer
from fieldterm.settings import Settings
from tests.git_repositories import GitRepository
from tests.round_trips import RoundTripProxy
from tests.screens.driver import LARGE, README, SMALL, Driver, run_app, wait_for_text
from tests.screens.test_terminal import terminal  # noqa: F401

DEMO = Path(fieldterm.demo.__file__).parent
OWN_TITLE = "Scale a rye loaf"
TEAMMATES_TITLE = "Evening tides land"
WAITING = "waiting for the team's archive"


def add_demo_chats(archive, *names):
    with closing(Batch(archive)) as batch:
        record = FileRecord(Reading(Path(SOURCE), batch.add_blob), signature="", reader=SOURCE)
        for name in names:
            path = DEMO / "chats" / f"{name}.toml"
            info, nodes = read_chat_file(path, record.reading)
            merger = ChatMerger(archive, info, SOURCE, whole=True)
            batch.add_change(merger.add(info, nodes, last=True))
        batch.commit()


def add_demo_lens(team):
    chat = team.find("tides/rollover").id
    markup = (DEMO / "lenses" / "story.md").read_text()
    lens = TeamLens(
        project="tides", root=chat, chat=chat, name="story", members=[chat], markup=markup
    )
    team.store.lenses.write(lens, PushedLens("laptop", "first", 1))


@pytest.fixture
def proxy(archive, team_database, monkeypatch):
    """Ann has two chats, of which she has pushed one. Bo and Carmen have pushed theirs."""

    async def index_nothing(indexer, paths):
        indexer.is_up_to_date = True

    monkeypatch.setattr(Indexer, "run", index_nothing)
    add_demo_chats(archive, "rye", "offline")
    update_projects(archive)
    pushed = {"ann": ["offline"], "bo": ["rollover", "audit", "frost"], "carmen": ["battery"]}
    for person, names in pushed.items():
        team_database.add_member(person, "tides", "greenhouse")
        add_demo_chats(team_database.archive(person), *names)
    add_demo_lens(team_database.archive("bo"))
    with RoundTripProxy(team_database.server.socket) as proxy:
        with changing_team_settings(archive.folder) as settings:
            address = f"127.0.0.1:{proxy.port}/{team_database.name}"
            settings.url = f"postgresql://ann@{address}?sslmode=disable&gssencmode=disable"
        yield proxy


@pytest.fixture
def calls_from_the_ui(proxy, monkeypatch):
    """The waits for the server, from now on, that happen on the app's own thread."""
    calls = []
    wait = TimedConnection.wait

    def record(connection, *arguments, **options):
        if threading.current_thread() is threading.main_thread():
            calls.append(connection)
        return wait(connection, *arguments, **options)

    monkeypatch.setattr(TimedConnection, "wait", record)
    return calls


def run_own_app(archive, size=SMALL):
    return run_app(archive, size, demo=False)


async def select(app, title):
    screen = app.screen
    screen.list.select([title in chat.title for chat in screen.list.items].index(True))
    await app.settle()


def people_listed(app):
    return sorted(result.person for result in app.screen.list.items)


async def test_the_key_switches_both_ways_and_keeps_the_selected_chat(archive, proxy):
    async with run_own_app(archive) as app:
        assert "t team" in app.text and TEAMMATES_TITLE not in app.text
        await select(app, "Keep a month")
        await app.press("t")
        assert "team  4 chats" in app.text and "t mine" in app.text
        assert f"bo      {TEAMMATES_TITLE}" in app.text and OWN_TITLE not in app.text
        assert app.screen.list.selected.person == "ann"
        await app.press("t")
        assert OWN_TITLE in app.text and TEAMMATES_TITLE not in app.text
        assert app.screen.list.selected.name == "tides/offline"


async def test_with_no_team_the_key_is_not_offered_and_says_how_to_join(archive, proxy):
    (archive.folder / "team.json").unlink()
    async with run_own_app(archive) as app:
        assert "t team" not in app.text
        await app.press("t")
        assert "fieldterm team init" in app.messages and OWN_TITLE in app.text


async def test_by_completes_a_name_and_narrows_a_search(archive, proxy):
    async with run_own_app(archive) as app:
        await app.press("t", "slash")
        await app.type("by:")
        assert "bo  " in app.text.splitlines()[-2] and "carmen" in app.text.splitlines()[-2]
        await app.type("c", "right")
        assert app.screen.input.value == "by:carmen" and people_listed(app) == ["carmen"]
        await app.type(" battery")
        assert "carmen  Why the soil" in app.text and app.screen.list.moment_count


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("Tides by:b", "Tides by:bo"),
        ('by:"M', 'by:"Mary Ann"'),
        ("by:M", None),
        ("by:x", None),
        ("standby:b", None),
        ("by:b tides", None),
    ],
)
async def test_a_completion_is_always_a_valid_query(demo, typed, completed):
    chats = demo.chats(limit=3)
    for chat, person in zip(chats, ["bo", "Mary Ann", "x\x1b[2J"], strict=True):
        chat.person = person
    suggester = PeopleSuggester()
    suggester.learn(chats)
    assert await suggester.get_suggestion(typed) == completed


# The keys that lead from a teammate's chat in the list to each screen, and what it then shows.
_SCREENS = {
    "enter": "▌ bo",
    "enter t": "bo",
    "enter T g" + " j" * 4: "Evening tides",
    "enter s": "Find other uses",
    "i": "by bo",
    "equals_sign": "+",
    "m": "Related to",
    "s": "bo  2 chats    ann  1 chat",
    "p enter": f"bo  {TEAMMATES_TITLE}",
    "colon b l a m e enter t i d e enter": "High at noon.",
    "colon w h y enter m a i n enter": "Change some files",
    "A t i d e s enter": "[1]",
    "z enter": "by bo",
    "enter z": "story by bo",
    "slash U T C enter": "UTC",
}


async def test_no_screen_calls_the_server_from_the_apps_thread(archive, proxy, calls_from_the_ui):
    GitRepository(Path.cwd()).commit({"tide": "High at noon.\n"})
    async with run_own_app(archive, README) as app:
        await app.press("t")
        for keys, expected in _SCREENS.items():
            await select(app, TEAMMATES_TITLE)
            await app.press(*keys.split())
            assert expected in app.text, keys
            assert not calls_from_the_ui, keys
            while len(app.app.screen_stack) > 1:
                await app.app.pop_screen()
        assert not [note for note in app.app._notifications if note.severity == "error"]


async def test_an_open_chat_is_read_in_full_while_the_server_stalls(archive, proxy, demo_tool_text):
    address, text = demo_tool_text
    async with run_own_app(archive, LARGE) as app:
        await app.press("t")
        await select(app, TEAMMATES_TITLE)
        await app.press("enter")
        proxy.stall()
        assert text not in app.text
        await app.press("a")
        await app.pilot.press(*address, "enter")
        await wait_for_text(app, text)


@pytest.fixture
def demo_tool_text(proxy, team_database):
    """The address of the last command in Bo's chat, and the last line of its output."""
    team = team_database.archive("bo")
    blocks = team.load(team.find("tides/rollover").id).branch()
    block = [block for block in blocks if block.tool and block.tool.name == "Bash"][-1]
    return block.address, block.text.strip().splitlines()[-1]


async def test_a_stalled_server_holds_up_no_key_and_can_be_left(archive, proxy, monkeypatch):
    monkeypatch.setattr(team_session, "SLOW_SECONDS", 0.05)
    async with run_own_app(archive, README) as app:
        await app.press("t")
        proxy.stall()
        for keys, expected in [("j enter", WAITING), ("s", "statistics"), ("q p", "Projects")]:
            await app.pilot.press(*keys.split())
            await wait_for_text(app, expected)
        await app.pilot.press("q", "f", *"frost")  # By now, every thread of the session waits.
        await app.until(lambda: people_listed(app) == ["bo"])
        await app.pilot.press("escape", "question_mark")
        await wait_for_text(app, "Switch between your archive")
        await app.pilot.press("escape")
        await app.press("t")
        await select(app, OWN_TITLE)
        await app.press("enter")
        assert "▌ you" in app.text and WAITING not in app.text and not app.messages


async def test_the_own_archive_works_while_a_connection_hangs(archive, proxy):
    proxy.stall()
    async with run_own_app(archive) as app:
        await app.pilot.press("t")
        await wait_for_text(app, "Connecting to the team's archive")
        await app.pilot.press("slash", *"loaf")
        await app.until(lambda: app.screen.list.moment_count)
        await app.pilot.press("escape")
        await app.press("t")
        assert "Connecting" not in app.text
        proxy.resume()
        await app.press("t")
        assert TEAMMATES_TITLE in app.text


async def test_a_server_that_is_down_leaves_the_own_archive_on_screen(archive, proxy):
    with changing_team_settings(archive.folder) as settings:
        settings.url = f"postgresql://ann@/team?host={archive.folder}"
    async with run_own_app(archive) as app:
        await app.press("t")
        assert "Cannot reach the team's archive" in app.messages and OWN_TITLE in app.text


async def test_a_newer_schema_leaves_the_own_archive_on_screen(archive, proxy, team_database):
    team_database.connect().execute("INSERT INTO migrations VALUES ('999_00_later')")
    async with run_own_app(archive) as app:
        await app.press("t")
        assert "newer" in app.messages and OWN_TITLE in app.text


async def test_the_list_outlasts_a_silent_server_and_then_catches_up(
    archive, proxy, team_database, monkeypatch
):
    async with run_own_app(archive) as app:
        await app.press("t")
        with monkeypatch.context() as impatient:
            impatient.setattr(database, "CONNECT_SECONDS", 2)
            impatient.setattr(TimedConnection, "max_silence", property(lambda self: 0.1))
            proxy.stall()
            app.screen._team_switch._refresh()
            await wait_for_text(app, "Cannot reach the team's archive")
        await app.until(lambda: "Cannot reach" in app.messages and WAITING not in app.text)
        # The second is the reason if the call went to a thread that had not connected yet.
        assert "no answer" in app.messages or "timeout expired" in app.messages
        assert TEAMMATES_TITLE in app.text
        proxy.resume()
        team_database.add_member("ann", "kitchen")
        add_demo_chats(team_database.archive("ann"), "rye")
        app.screen._team_switch._refresh()
        await wait_for_text(app, OWN_TITLE)
        assert "Cannot reach" not in app.text


def test_a_chat_comes_with_its_tool_text_in_four_round_trips(archive, proxy, demo_tool_text):
    address, text = demo_tool_text
    with open_team_archive(archive.folder) as team:
        chat_id = team.find("tides/rollover").id
        with proxy.counting() as traffic:
            chat = PreloadingArchive(team.folder, team.store).load(chat_id)
            assert text in chat.block(address).text
        assert traffic.round_trips <= 4


async def test_the_next_start_reopens_none_of_the_teams_screens(archive, proxy):
    app = FieldtermApp(archive, Settings(), team=True)
    app.keep_state()
    async with app.run_test() as pilot:
        driver = Driver(pilot)
        await wait_for_text(driver, TEAMMATES_TITLE)
        await driver.press("enter")
        assert driver.screen.location().screen == "reader"
    assert StateStore(app.services.document_path, "", False).load().screens == []


async def test_a_damaged_chat_does_not_end_the_app(archive, proxy, team_database):
    team_database.connect("bo").execute("UPDATE chunks SET tools = 'x' WHERE owner = 'bo'")
    team_database.connect("carmen").execute("UPDATE chunks SET nodes = 'x' WHERE owner = 'carmen'")
    hostile = "UPDATE chats SET given_title = given_title || %s, source = %s"
    team_database.connect("bo").execute(hostile, ["\x1b[2J\n[b]", "\x1b[2J\n"])
    async with run_own_app(archive, (100, 24)) as app:
        await app.press("t")
        assert "\x1b" not in app.text and len(app.text.splitlines()) == 24
        for title in ("Why the soil", TEAMMATES_TITLE):
            await select(app, title)
            await app.press("enter")
            assert "damaged" in app.messages
            app.app.clear_notifications()
        assert app.app.is_running


async def test_actions_that_need_this_machines_copy_say_so(archive, proxy):
    refusals = {
        "r": "on bo's machine",
        "S": "your own archive",
        "slash ctrl+s escape": "only your own archive",
        "p m q": "cannot be merged",
        "enter C q": "continues only chats that are on this machine",
        "enter D q": "lenses can only be read",
        "enter w q": "lenses can only be read",
        "enter z X q q": "lenses can only be read",
    }
    async with run_own_app(archive) as app:
        await app.press("t")
        for keys, reason in refusals.items():
            app.app.clear_notifications()
            await select(app, TEAMMATES_TITLE)
            await app.press(*keys.split())
            assert reason in app.messages, keys
        await app.press("H")
        if "Its thread" in app.text:
            await app.press("enter")
        assert "Copy it" in app.text and "Start " not in app.text
        assert not app.app.services.has_engine


async def test_a_star_on_a_teammates_chat_stays_on_this_machine(archive, proxy, team_database):
    async with run_own_app(archive) as app:
        await app.press("t")
        await select(app, TEAMMATES_TITLE)
        await app.press("asterisk")
        assert f"★ {TEAMMATES_TITLE}" in app.text
    bos_view = team_database.archive("bo", archive.folder / "bo")
    assert not bos_view.find("tides/rollover").starred


async def test_the_workspace_has_the_own_archive_and_is_not_covered_by_a_late_chat(
    archive, proxy, boxes
):
    async with run_app(archive, demo=False, document=str(boxes.folder)) as app:
        await app.press("f2", "t")
        proxy.stall()
        await app.pilot.press("enter", "f2")
        await app.until(lambda: app.screen.IN_WORKSPACE)
        assert app.app.services.archive is archive
        proxy.resume()
        await app.until(lambda: not app.app.services.team._awaited)
        await asyncio.sleep(0)
        assert app.screen.IN_WORKSPACE
        await app.press("f2")
        assert app.screen.chat.info.person


@pytest.mark.parametrize("stalls_when", ["connecting", "reading"])
def test_the_command_quits_while_the_server_stalls(proxy, terminal, monkeypatch, stalls_when):  # noqa: F811
    monkeypatch.setenv("PGCONNECT_TIMEOUT", "600")
    if stalls_when == "connecting":
        proxy.stall()
        terminal.start("--team")
        terminal.send(then="Connecting to the team's archive")
    else:
        terminal.start("--team")
        terminal.send(then=TEAMMATES_TITLE)
        proxy.stall()
        terminal.send("Enter", then=WAITING)
    terminal.send("q", then="exit 0")


@pytest.mark.parametrize(
    ("keys", "size"),
    [("", README), ("s", SMALL), ("slash t i d e s space b y colon", SMALL)],
    ids=["list", "stats", "search"],
)
def test_picture(snap_compare, archive, proxy, keys, size):
    async def play(pilot):
        app = Driver(pilot)
        await wait_for_text(app, TEAMMATES_TITLE)
        await select(app, TEAMMATES_TITLE)
        await app.press(*keys.split())
        assert "bo  " in app.text and "carmen" in app.text

    app = FieldtermApp(archive, Settings(), team=True)
    assert snap_compare(app, terminal_size=size, run_before=play)
