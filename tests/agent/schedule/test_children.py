from tests.agent.helpers import eventually
from tests.agent.provider_server import calls
from tests.agent.test_children import Team, reply


async def test_a_childs_note_stays_the_childs(harness):
    team = Team(harness)
    note = calls("schedule_message", text="look at the kettle", delay=3600)
    team.will(a=[note, reply("scheduled"), reply("it has boiled")])
    await team.run("a")
    scheduler = harness.chats.schedule.scheduler()
    [record] = scheduler.upcoming
    scheduler.clock = lambda: record.due
    await scheduler.sweep()
    await team.parent_hears("it has boiled")
    assert "> look at the kettle" in team.sent("a")
    assert "look at the kettle" not in team.sent("parent")
    await eventually(lambda: not scheduler.store.read().records)
