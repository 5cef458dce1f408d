"""Events, replaced prompts and attachments, with a model that is reached through litellm."""

import io
import threading

import pytest
from PIL import Image

from fieldterm.agent.templates import prompt, prompt_file, replacement_problems
from fieldterm.agent.types import Permissions
from fieldterm.cli.shared.event_lines import EventWriter
from fieldterm.engine import protocol as p
from fieldterm.settings import load_settings, settings_path
from tests.agent.helpers import YES, eventually
from tests.agent.provider_server import ErrorReply, ModelReply, calls


def write_settings(text):
    settings_path().parent.mkdir(parents=True, exist_ok=True)
    settings_path().write_text(text)


class Events:
    def __init__(self, harness):
        self._harness, self.all = harness, []
        self._read = len(harness.chat.log.lines)
        self.writer = EventWriter(with_arguments=False, write=self.all.append)

    async def poll(self):
        reading = (await self._harness.do(p.ReadChat(after=-1))).reading
        state = await self._harness.do(p.ReadChat("", reading, self._read))
        self._read += len(state.lines)
        await self.writer.on_change(state)
        return [f"{event['type']} {event['id']}" for event in self.all[1:]]

    async def finish(self, result):
        await self.poll()
        self.writer.finish(result)
        return await self.poll()


async def test_a_retry_stays_in_its_round_and_a_failed_request_is_a_round(harness, provider):
    events = Events(harness)
    provider.will(ModelReply("Hal", ending="cut"), calls("list_boxes"), ErrorReply(401, "no key"))
    kinds = await events.finish(await harness.say("Go"))
    assert [kind for kind in kinds if not kind.startswith("note")] == [
        *("message_start 1", "message_delta 1", "message_discarded 1", "message_start 1"),
        *("tool_start 1", "tool_delta 1", "turn_done 1", "turn_error 2"),
    ]
    done = next(event for event in events.all if event["type"] == "turn_done")
    assert done["text"] == "" and done["usage"]["output"] > 0


async def test_a_round_is_done_before_the_next_response_begins(harness, provider):
    events, release = Events(harness), threading.Event()
    provider.will(calls("list_boxes"), ModelReply(wait=release))
    turn = harness.begin("Go")
    await eventually(lambda: len(provider.requests) == 2)
    assert (await events.poll())[-1] == "turn_done 1"
    await harness.do(p.StopTurn())
    release.set()
    assert (await events.finish(await turn))[-1] == "cancelled 2"


async def test_compaction_is_announced_while_it_runs(harness, provider):
    provider.will(" ".join(f"Tide {n}." for n in range(400)), "Two")
    await harness.say("One")
    await harness.say("Two")
    events, release = Events(harness), threading.Event()
    provider.will(ModelReply(wait=release))
    provider.otherwise = lambda body: ModelReply("")
    job = harness.begin("/compact")
    await eventually(lambda: len(provider.requests) == 3)
    assert await events.poll() == ["compaction_start 1"]
    release.set()
    assert await events.finish(await job) == [
        "compaction_start 1",
        "compaction_end 1",
        "turn_done 1",
    ]
    assert events.all[-2]["ok"] and ".." in events.all[-2]["span"]


async def test_the_settings_replace_prompts_and_the_flag_wins(harness, provider):
    ours = prompt_file("agent.md")[:60]
    write_settings('[prompts]\nagent = "Be a pilot."\nphrases.context = { file = "context.md" }')
    settings_path().with_name("context.md").write_bytes("\ufeffFor $5:\r\n$context\r\n".encode())
    provider.will("Aye", "Yes", "Plain")
    await harness.say("Hi")
    assert "Be a pilot." in provider.sent and ours not in provider.sent
    assert "For $5:\\n" in provider.sent and "the whole document" in provider.sent
    await harness.say("Hi", Permissions(system_prompt="Be a cook."))
    assert "Be a cook." in provider.sent and "Be a pilot." not in provider.sent
    write_settings('[prompts]\nagnt = "Be a pilot."')
    await harness.say("Hi")
    assert provider.requests[-1]["messages"][0]["content"].startswith(ours)
    assert "prompts.agnt is not used: the prompts are " in harness.notes


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ('agent = { file = "gone.md" }', "gone.md"),
        ('agent = { file = "~nobody-at-all/a.md" }', "no user's home folder"),
        ('phrases = "All"', "name one of its sections: context,"),
        ('agent.tone = "Calm"', "agent has no sections"),
        ('attachments = "See {file}"', "it may use {files}"),
    ],
)
def test_a_faulty_replacement_is_reported_and_ours_is_used(line, problem):
    def texts():
        return prompt_file("agent.md"), prompt_file("attachments.md"), prompt("guides", text="a")

    ours = texts()
    write_settings(f"[prompts]\n{line}")
    (reported,) = replacement_problems()
    assert problem in reported and texts() == ours and not load_settings().problems


async def test_attachments_are_known_by_their_bytes(harness, provider, tmp_path):
    contents = {"notes.png": b"BMX tides", "data.zip": b"PK\3\4\0\0private"}
    for kind in ("PNG", "JPEG", "GIF", "WEBP", "BMP"):
        Image.new("RGB", (4, 4), "teal").save(picture := io.BytesIO(), kind)
        contents[f"{kind}.txt"] = picture.getvalue()
    for name, data in contents.items():
        (tmp_path / name).write_bytes(data)
    provider.will(calls("read_attachment", file="data.zip"), "Seen")
    files = {name: str(tmp_path / name) for name in contents}
    await harness.do(p.Say("Look", "", harness.models, YES, files))
    assert provider.sent.count(".txt (picture)") == 5
    assert "notes.png (9 characters)" in provider.sent
    assert "data.zip (only its name" in provider.sent and "PK" not in harness.results[0]["message"]
    assert "These are: notes.png." in harness.results[0]["message"]
