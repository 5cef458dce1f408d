"""Choosing the machine that speaks: this one, or the person's own under `fieldterm ssh`."""

import socket

from fieldterm.errors import FieldtermError
from fieldterm.settings import Settings, is_over_ssh
from fieldterm.voice import relay
from fieldterm.voice import speech_messages as m
from fieldterm.voice.local_speaker import LocalSpeaker
from fieldterm.voice.talk_key import TalkKey

_PLAIN_SSH_MESSAGE = (
    "Your speaker is on the other side of this SSH connection. Leave, and connect with"
    " `fieldterm ssh HOST` in place of `ssh HOST`: your own machine then speaks."
)


def speaks_through_relay(settings: Settings) -> bool:
    """Raises FieldtermError if the person is on another machine that cannot be reached."""
    connection = relay.claim_socket()
    if isinstance(connection, str):
        raise FieldtermError(connection)
    if isinstance(connection, socket.socket):
        return True
    if is_over_ssh() and not (settings.speech_command or settings.speech_player):
        raise FieldtermError(_PLAIN_SSH_MESSAGE)
    return False


def connect_speaker(settings: Settings, talk_key: TalkKey, emit: m.Emit) -> m.Speaker:
    """The relay has one connection, which speech shares with the talk key."""
    if not speaks_through_relay(settings):
        return LocalSpeaker(settings, emit)
    client = talk_key.dictation
    assert isinstance(client, relay.RelayClient)
    client.speaker.emit = emit
    return client.speaker
