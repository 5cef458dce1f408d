import asyncio
import json
import shutil
import time

import pytest

from fieldterm.agent.mail.caps import MAX_TURNS_WITHOUT_A_PERSON
from fieldterm.agent.mail.directory import Entry, register
from fieldterm.agent.mail.inbox import Inbox
from fieldterm.agent.providers.models import Models
from fieldterm.agent.schedule import scheduler as scheduler_module
from fieldterm.chatlog.sources.own import records as r
from fieldterm.engine import protocol as p
from fieldterm.engine.shutdown import stop_engine
from tests.agent.helpers import AgentHarness, eventually, step

HOUR = 3600
TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


class ScheduleHarness(AgentHarness):
    """A chat whose wall clock stands still until a test moves it."""

    def __init__(self, folder, now):
        super().__init__(folder)
        self.models = Models()
        self.now = now
        self.schedule = self.chat.session.host.schedule
        self.scheduler = self.schedule.scheduler()
        self.scheduler.clock = lambda: self.now

    async def add(self, text, box="", **timing):
        await self.play(step("schedule_message", text=text, **timing), box=box)
        tree = self.chats.chat_for(box).log.tree
        results = [result for e in tree.path_to(tree.head) for result in e.results.values()]
        return json.loads(results[-1].text)

    async def jump(self, seconds):
        self.now += seconds
        await self.scheduler.sweep()
        for _ in range(5):  # A note starts its turn from a task.
            await asyncio.sleep(0)
        await eventually(lambda: not self.chats.busy())

    def received(self, box=""):
        lines = self.chats.chat_for(box).log.lines
        return [line.mail.text for line in lines if getattr(line, "mail", None)]

    @property
    def files(self):
        return sorted((self.folder / "schedule").glob("*"))


@pytest.fixture
async def open_agent(tmp_path):
    opened = []

    def open_one(name="doc", now=None):
        opened.append(ScheduleHarness(tmp_path / name, now or round(time.time())))
        return opened[-1]

    yield open_one
    for each in opened:
        await each.close()
        stop_engine(each.folder)  # Mail to another document starts its engine.


@pytest.fixture
async def agent(open_agent):
    return open_agent()


async def test_a_due_note_starts_a_turn_and_leaves_no_file(agent):
    agent.scheduler.clock = time.time
    await agent.add("check the build", delay=0.2)
    await eventually(lambda: agent.received() and not agent.chats.busy())
    [step_with_note] = [line for line in agent.chat.log.lines if getattr(line, "mail", None)]
    assert step_with_note.mail.kind == "schedule"
    assert "> check the build" in step_with_note.text
    assert not (agent.folder / "schedule").exists()


async def test_after_a_jump_each_fires_once_in_due_order_and_repeats_are_not_replayed(agent):
    start = agent.now
    await agent.add("third", delay=3 * HOUR)
    await agent.add("first", every=HOUR)
    await agent.add("second", delay=2 * HOUR)
    await agent.jump(HOUR - 1)
    assert agent.received() == []
    await agent.jump(9 * HOUR + 600)
    await agent.jump(0)
    assert agent.received() == ["first", "second", "third"]
    assert sum(isinstance(line, r.Wake) for line in agent.chat.log.lines) == 1
    assert [record.due for record in agent.scheduler.upcoming] == [start + 11 * HOUR]
    await agent.jump(-5 * HOUR)
    await agent.jump(5 * HOUR)
    assert len(agent.received()) == 3


async def test_the_timer_notices_a_jump_by_itself(agent, monkeypatch):
    await agent.add("far", delay=9 * HOUR)
    assert agent.scheduler.seconds_to_wait() == 60
    monkeypatch.setattr(scheduler_module, "MAX_WAIT_SECONDS", 0.02)
    await agent.add("further", delay=20 * HOUR)
    agent.now += 10 * HOUR
    assert await eventually(agent.received) == ["far"]


async def test_a_turn_sees_what_is_due_before_the_timer_does(agent):
    await agent.add("stand up", delay=HOUR)
    agent.scheduler.close()
    agent.now += HOUR
    await agent.play(text="I am back")
    assert agent.received() == ["stand up"]
    assert not any(isinstance(line, r.Wake) for line in agent.chat.log.lines)


async def test_a_failed_one_stays_blocks_no_other_and_waits_a_minute(open_agent):
    agent, other = open_agent(), open_agent("other")
    await other.play()
    address = other.tree.info().id
    entry = Entry(
        address=address, name="other", archive_name="", document=str(other.folder), key="document"
    )
    register(entry)
    await agent.add("to you", delay=10, to="other")
    await agent.add("to me", delay=20)
    inbox = Inbox(address)
    shutil.rmtree(inbox.folder, ignore_errors=True)
    inbox.folder.parent.mkdir(parents=True, exist_ok=True)
    inbox.folder.write_text("a file is in the way")
    await agent.jump(30)
    assert agent.received() == ["to me"]
    assert "failed, and tried each minute" in await agent.command("/schedule")
    assert agent.scheduler.seconds_to_wait() == 60

    inbox.folder.unlink()
    await agent.jump(59)
    assert len(agent.files) == 1
    await agent.jump(1)
    assert agent.files == []
    await eventually(lambda: inbox.names() or other.received())


async def test_a_crash_after_sending_does_not_send_it_again(open_agent):
    agent = open_agent()
    await agent.add("once", delay=10)
    [file] = agent.files
    saved = file.read_bytes()
    await agent.jump(10)
    await agent.close()
    file.parent.mkdir()
    file.write_bytes(saved)
    again = open_agent(now=agent.now)
    await again.jump(0)
    assert (again.received(), again.files) == (["once"], [])


async def test_records_move_with_the_document(open_agent, tmp_path):
    agent = open_agent()
    await agent.add("moved", delay=10)
    await agent.close()
    agent.folder.rename(tmp_path / "moved")
    moved = open_agent("moved", now=agent.now + 10)
    await moved.play()
    assert moved.received() == ["moved"]


async def test_another_installations_record_is_left_until_the_person_adopts_it(agent):
    record_id = (await agent.add("foreign", delay=10))["id"]
    [file] = agent.files
    file.write_text(json.dumps(json.loads(file.read_text()) | {"owner": "elsewhere"}))
    await agent.jump(HOUR)
    assert "There are: none" in (await agent.call("schedule_cancel", id=record_id))["message"]
    assert (agent.received(), agent.files, agent.schedule.count()) == ([], [file], 0)
    assert "another installation" in await agent.command("/schedule")
    await agent.command(f"/schedule adopt {record_id}")
    assert await eventually(agent.received) == ["foreign"]


async def test_a_note_stays_with_its_chat_and_goes_with_a_deleted_one(agent):
    await agent.do(p.NewBox("Tides", "1", []))
    await agent.add("soon", box="Tides", delay=10)
    later = (await agent.add("later", box="Tides", delay=HOUR))["id"]
    await agent.jump(10)
    assert (agent.received("Tides"), agent.received()) == (["soon"], [])
    assert (await agent.call("schedule_list"))["scheduled"] == []
    assert (await agent.call("schedule_cancel", id=later))["error"]
    assert "from the chat of Tides" in await agent.command("/schedule")
    await agent.do(p.DeleteBox("Tides"))
    await agent.jump(0)
    assert (agent.files, agent.schedule.count()) == ([], 0)


async def test_a_repeat_stops_waking_when_no_person_speaks_and_does_not_pile_up(agent):
    await agent.add("again", every=60)
    for _ in range(MAX_TURNS_WITHOUT_A_PERSON + 5):
        await agent.jump(60)
    assert len(agent.received()) == MAX_TURNS_WITHOUT_A_PERSON
    assert agent.schedule.count() == 0
    assert "waiting for the chat's next turn" in await agent.command("/schedule")
    await agent.play()
    assert len(agent.received()) == MAX_TURNS_WITHOUT_A_PERSON + 1
    assert agent.schedule.count() == 1


async def test_the_person_lists_shows_and_cancels(agent):
    first = (await agent.add("Look at\nthe tests", delay=5400, every=HOUR))["id"]
    await agent.add("Go home", delay=90_000)
    assert agent.chat.status.scheduled == 2
    listing = (await agent.command("/schedule")).splitlines()
    assert listing[:2] == [f"{first} in 1 h 30 min · every 1 h", "  Look at the tests"]
    assert listing[2].endswith(" in 1 d 1 h")
    assert (await agent.command(f"/schedule {first}")).endswith("\n\nLook at\nthe tests")
    assert await agent.command(f"/schedule cancel {first}") == (
        f"Cancelled {first}: Look at the tests"
    )
    assert await agent.command("/schedule cancel all") == "Cancelled 1 scheduled message."
    await agent.jump(100 * HOUR)
    assert (agent.received(), agent.chat.status.scheduled) == ([], 0)
    assert await agent.command("/schedule") == "Nothing is scheduled."


async def test_cancelling_withdraws_a_note_that_is_due_but_unread(open_agent):
    agent = open_agent()
    await agent.add("stale", delay=10)
    agent.chat.options_for_mail = lambda message: (Models(), agent.chat.permissions)
    await agent.jump(10)
    assert len(agent.chat.session.incoming.pending) == 1
    await agent.command("/schedule cancel all")
    await agent.play()
    assert agent.received() == []


async def test_damaged_and_newer_files_are_reported_and_kept(agent):
    await agent.add("whole", delay=10)
    [file] = agent.files
    record = json.loads(file.read_text())
    file.write_bytes(b"\xef\xbb\xbf" + json.dumps(record, indent=1).replace("\n", "\r\n").encode())
    file.with_name("s000001.json").write_text('{"id": "s0')
    file.with_name("s000002.json").write_text(json.dumps(record | {"id": "s000002", "version": 2}))
    await agent.jump(10)
    assert agent.received() == ["whole"]
    assert (await agent.command("/schedule")).count("is damaged, or from a later release") == 2


async def test_a_secret_is_not_stored(agent):
    await agent.add(f"push with {TOKEN}", delay=10)
    stored = agent.files[0].read_text()
    assert "push with" in stored
    assert TOKEN not in stored


@pytest.mark.parametrize(
    ("text", "arguments", "problem"),
    [
        (" ", {"delay": 1}, "empty"),
        ("x", {}, "Say when"),
        ("x", {"delay": 1, "at": "17:30"}, "not both"),
        ("x", {"every": 5}, "between 60 seconds"),
        ("x", {"at": "2001-01-01T00:00"}, "has passed"),
        ("x", {"at": "25:00"}, "is not a time"),
        ("x", {"delay": 1e300}, "over a year"),
        ("x", {"delay": 1, "to": "nobody"}, "nobody"),
    ],
)
async def test_a_bad_request_stores_nothing(agent, text, arguments, problem):
    assert problem in (await agent.add(text, **arguments))["message"]
    assert agent.files == []
