"""A conversation by itself: a real log and narrator, between a scripted microphone and speaker."""

from pathlib import Path

import pytest

from fieldterm.agent.types import AgentStatus, Approval
from fieldterm.chatlog.sources.own import records as r
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.screens.conversation.state_machine import CANCEL_SECONDS, Conversation
from fieldterm.voice import messages as m
from fieldterm.voice import speech_messages as speech
from fieldterm.voice.narrator import Narrator

RUN = Approval("a", "Let bash run code?", "ls")


class Room:
    """The chat, the microphone and the speaker that a conversation is connected to."""

    def __init__(self, always_speaks=False):
        self.now = 0.0
        self.tree = LogTree(Path("unused"))
        self.status = AgentStatus()
        self.actions = []
        self.said = []
        self.listener = None
        self._playing = []
        self.tree.apply(r.Note("old", None, 0, "reply", "An old reply."))
        self.narrator = Narrator(self._connect, lambda: self.talk.voice_changed(), print)
        self.talk = Conversation(self, self.narrator, self, always_speaks, lambda: self.now)

    def _connect(self, emit):
        self._emit = emit
        return type("Speaker", (), {"send": lambda _, command: self._play(command)})()

    def _play(self, command):
        if isinstance(command, speech.Say):
            self._playing.append(command.utterance)
            self.said.append(command.text)

    def hear_out(self):
        """Let the speaker finish, and return what it has said since the last call."""
        while self._playing:
            self._emit(speech.Spoken(self._playing.pop(0)))
        said, self.said = " ".join(self.said), []
        return said

    def listen(self, on_event, silence):
        assert self.listener is None, "two clips at once"
        self.listener, self.silence = on_event, silence

    def stop_listening(self, end_conversation=False):
        self.listener = None

    def end_clip(self, text=""):
        listener, self.listener = self.listener, None
        self.now += 1 if text else self.silence
        listener(m.Heard(1, text))

    def speak(self, text, then_wait=True):
        self.listener(m.SpeechStarted(1))
        self.end_clip(text)
        if then_wait and self.talk.phase == "sending":
            self.end_clip()

    def log(self, *lines, activity="thinking", approval=None):
        for line in lines:
            self.tree.apply(line)
        self.status = AgentStatus(activity, approval=approval)
        self.talk.chat_changed()

    def begin_reply(self, text, name="1"):
        request = r.Request(f"q{name}", self.tree.head, 0, "Go")
        self.log(request, r.Reply(name, request.id, 0, "any"), r.Words(name, text))

    def send(self, text):
        self.actions.append(text)

    def answer(self, approval, decision):
        self.actions.append((approval.id, decision))

    def stop_turn(self):
        self.actions.append("STOP")

    def undo_turn(self):
        self.actions.append("UNDO")

    def keep_as_draft(self, text):
        self.actions.append(f"DRAFT {text}")

    def report_failure(self, failure):
        self.actions.append(f"FAILED {failure.message}")

    def conversation_changed(self):
        pass


@pytest.fixture
def room():
    made = Room()
    made.talk.start()
    return made


async def test_words_wait_a_moment_in_which_they_can_be_added_to_or_cancelled(room):
    room.speak("Plot the tides", then_wait=False)
    assert (room.talk.phase, room.silence, room.actions) == ("sending", CANCEL_SECONDS, [])
    room.listener(m.Partial(1, "for"))
    assert room.talk.words == "Plot the tides for"
    room.speak("for May.")
    for word in ("Cancel.", "Stop."):
        room.speak("Delete it.", then_wait=False)
        room.speak(word)
        assert room.hear_out() == "Cancelled."
    room.speak("Delete it.", then_wait=False)
    room.talk.cancel_words()
    room.speak("/mode yolo", then_wait=False)
    room.talk.send_words()
    room.speak("Half a thought", then_wait=False)
    room.talk.end()
    assert room.actions == ["Plot the tides for May.", "mode yolo", "DRAFT Half a thought"]
    assert room.listener is None and room.talk.phase == "off"


async def test_a_reply_is_spoken_once_as_it_streams_and_then_silence_ends_it_all(room):
    room.begin_reply("High tide is at six. Low ti")
    assert room.hear_out() == "High tide is at six."
    room.log(r.Words("1", "A private thought. ", thinking=True))
    room.log(r.End("1", "done"), activity="")
    assert room.hear_out().startswith("Low ti")
    room.log(r.Head("old", 0), activity="")
    assert room.hear_out() == ""
    room.end_clip()
    assert (room.hear_out(), room.listener, room.talk.is_on) == ("Microphone off.", None, False)


async def test_noise_does_not_keep_the_microphone_open(room):
    for _ in range(4):
        if room.listener:
            room.listener(m.SpeechStarted(1))
            room.silence = 3
            room.end_clip()
    assert not room.talk.is_on and room.actions == []


async def test_a_key_silences_the_rest_of_the_turn_but_not_an_approval_or_the_next_turn(room):
    room.begin_reply("One is here. And")
    room.narrator.stop()
    room.log(r.Words("1", " two is here. Three"))
    assert room.hear_out() == "One is here."
    room.narrator.say("Something.")
    room.narrator.stop()
    room.log(approval=RUN)
    assert room.hear_out().endswith("Yes or no?")
    room.narrator.say("Something.")
    room.narrator.stop()
    room.log(r.End("1", "done"), activity="")
    room.begin_reply("Four is here. And", name="2")
    assert room.hear_out().endswith("Four is here.")


async def test_it_does_not_talk_over_the_person(room):
    room.listener(m.SpeechStarted(1))
    room.begin_reply("Here it is. And")
    room.now += 30
    room.talk.tick()
    assert room.hear_out() == ""
    room.speak("Also the moon.")
    assert room.hear_out() == "Here it is."


async def test_long_work_gets_rarer_words_and_closes_the_microphone_until_it_is_needed(room):
    room.begin_reply("")
    times = []
    for _ in range(160):
        room.now += 1
        room.talk.tick()
        if room.hear_out() == "Still working.":
            times.append(room.now)
    assert times == [12, 36, 84, 144]
    room.end_clip()
    assert (room.talk.phase, room.listener) == ("waiting", None)
    room.log(approval=RUN)
    assert room.listener


async def test_approvals_are_answered_and_unclear_words_are_asked_again(room):
    room.log(approval=RUN)
    request = room.hear_out()
    room.speak("Yes.", then_wait=False)
    room.speak("But only the first.")
    assert room.hear_out() == f"I did not get a yes or a no. {request}"
    room.speak("Read that again.")
    assert room.hear_out() == request and room.actions == []
    room.speak("Yes.")
    room.log(approval=Approval("b", "Run?", ""))
    room.speak("No, because it is slow.")
    assert room.actions == [("a", "once"), "No, because it is slow.", ("b", "no")]


async def test_three_unclear_answers_end_the_conversation(room):
    room.log(approval=RUN)
    for _ in range(3):
        room.hear_out()
        room.speak("And now the weather.")
    assert "Nothing was approved" in room.hear_out()
    assert room.actions == [] and room.listener is None


async def test_an_unanswered_request_is_repeated_once(room):
    room.log(approval=RUN)
    request = room.hear_out()
    room.listener(m.Level(1, 0, 0, 120))
    assert room.talk.phase == "opening"  # The echo is still being ignored.
    room.now += 1
    room.listener(m.Level(1, 0, 1, 120))
    assert room.talk.phase == "listening"
    room.end_clip()
    assert room.hear_out() == request
    room.end_clip()
    assert (room.hear_out(), room.actions) == ("Microphone off.", [])


async def test_a_yes_counts_only_for_a_request_that_was_heard_before_it(room):
    room.listener(m.SpeechStarted(1))
    room.log(approval=RUN)
    room.speak("Yes.")
    assert room.actions == ["Yes."]  # Only a message.
    room.speak("Yes.")  # With headphones, over the request.
    assert "Hear all of it first" in room.hear_out()
    room.speak("Yes.", then_wait=False)
    room.log(approval=Approval("b", "Run another?", ""))
    room.end_clip()
    assert room.actions == ["Yes."] and "Run another?" in room.hear_out()


async def test_a_request_that_noise_cut_off_is_made_again(room):
    room.log(approval=RUN)
    room.listener(m.SpeechStarted(1))
    assert not room.narrator.is_speaking
    room.said.clear()
    room.end_clip()
    assert room.hear_out().startswith(f"Once more. {RUN.question}")


async def test_a_critical_command_needs_a_key_and_a_secret_is_not_listened_to(room):
    room.log(approval=Approval("c", "Push?", "", is_critical=True, is_once_only=True))
    room.hear_out()
    room.speak("Yes.")
    assert "needs a key" in room.hear_out() and room.actions == []
    room.speak("No.")
    assert room.actions == [("c", "no")]
    room.log(approval=Approval("s", "The agent asks for the secret TIDE", "", secret="TIDE"))
    assert "Type it" in room.hear_out() and room.listener is None
    room.log()
    assert room.listener


async def test_an_answer_that_lasts_for_the_folder_needs_a_key(room):
    room.log(approval=Approval("c", "Run it?", "", always="pytest"))
    room.hear_out()
    room.speak("Yes, always in this folder.")
    assert "needs a key" in room.hear_out() and room.actions == []
    room.speak("Yes, always in this chat.")
    assert room.actions == [("c", "chat")]


async def test_an_option_is_spoken_with_its_number_and_answered_by_it(room):
    question = r.Note("n", "old", 0, "reply", "Which?\n1. Metres\n2. /mode yolo")
    room.log(question, r.End("n", "asked", ["Metres", "/mode yolo"]), activity="")
    assert room.hear_out().startswith("Which? Option 1: Metres. Option 2:")
    room.speak("The second one.")
    room.speak("Neither, use fathoms.")
    assert room.actions == ["2", "Neither, use fathoms."]


async def test_spoken_commands_need_no_model(room):
    room.speak("Read that again.")
    assert room.hear_out() == "An old reply."
    room.begin_reply("")
    room.speak("Undo that.")
    assert "Say stop first" in room.hear_out()
    room.speak("Stop.", then_wait=False)
    assert room.actions == ["STOP"] and room.hear_out() == "Stopped."
    room.log(activity="")
    room.speak("Undo that.")
    room.speak("Stop listening.")
    assert room.actions == ["STOP", "UNDO"] and not room.talk.is_on


async def test_words_survive_the_time_limit_and_a_failure(room):
    room.listener(m.SpeechStarted(1))
    room.listener(m.Closed(1, at_limit=True))
    room.end_clip("A long story")
    room.talk.start()
    room.speak("A short one", then_wait=False)
    room.listener(m.Failed(1, "Unplugged."))
    assert room.actions == ["DRAFT A long story", "DRAFT A short one", "FAILED Unplugged."]


async def test_replies_are_spoken_outside_a_conversation_only_if_that_is_set():
    for always_speaks, expected in ((False, ""), (True, "Here it is.")):
        room = Room(always_speaks)
        room.begin_reply("Here it is. And")
        assert (room.hear_out(), room.listener) == (expected, None)
