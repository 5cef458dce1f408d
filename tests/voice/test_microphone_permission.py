"""Which keys on the near side let the host open the microphone, and for how long."""

import pytest

from fieldterm.settings import Settings
from fieldterm.voice import messages as m
from fieldterm.voice.microphone_permission import MicrophonePermission

TALK, CONVERSE = b"\x14", b"\x1b[20~"


class Near(MicrophonePermission):
    def __init__(self, **keys):
        self.now = 0
        super().__init__(Settings(keys=keys), lambda: self.now)

    def permits(self, kind):
        return self.refusal(kind(1)) is None


@pytest.mark.parametrize("key", [TALK, b"\x1b[116;5u", b"\x1b[116;133u", b"\x1b[27;5;116~"])
def test_the_talk_key_permits_one_recording(key):
    near = Near()
    assert not near.permits(m.Start)
    near.on_input(b"abc" + key)
    assert [near.permits(m.Start), near.permits(m.Start)] == [True, False]


def test_typing_and_the_terminals_own_answers_permit_nothing():
    near = Near()
    near.on_input("té—\r\x1b[20;1R\x1b[?62;22c\x1b[I\x1b[116u\x1b[200~a\x1b[201~".encode())
    assert not near.permits(m.Start) and not near.permits(m.Listen)


def test_a_key_that_stopped_a_recording_or_is_old_permits_nothing():
    near = Near()
    near.on_input(TALK)
    near.refusal(m.Stop())
    assert not near.permits(m.Start)
    near.on_input(TALK + CONVERSE)
    near.now = 61
    assert not near.permits(m.Start) and not near.permits(m.Listen)


@pytest.mark.parametrize("ending", ["host", "key", "time"])
def test_a_conversation_lasts_until_it_is_ended(ending):
    near = Near()
    near.on_input(CONVERSE)
    assert near.permits(m.Listen) and not near.permits(m.Start)
    for near.now in (800, 1600):
        near.on_event(m.Heard(1, "Go on."))
        assert near.permits(m.Listen)
    if ending == "host":
        near.refusal(m.EndConversation())
    elif ending == "key":
        near.on_input(CONVERSE)
    else:
        near.now = 2400
        near.on_event(m.Heard(1, ""))
        near.now = 2501
    assert not near.permits(m.Listen)


def test_keys_may_be_ahead_of_a_slow_link():
    near = Near()
    near.on_input(CONVERSE)
    assert near.permits(m.Listen)
    near.on_input(CONVERSE * 2)
    near.refusal(m.EndConversation())
    assert near.permits(m.Listen)


@pytest.mark.parametrize("key", [b"\x1bOQ", b"\x07"])
def test_the_keys_are_those_in_this_machines_settings(key):
    near = Near(**{"app.talk": "f2,ctrl+g"})
    near.on_input(TALK)
    assert "f2,ctrl+g" in near.refusal(m.Start(1)).message
    near.on_input(key)
    assert near.permits(m.Start)
