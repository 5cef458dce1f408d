"""Speaking: the queue, stopping, failures, the relay, the command and the real voice."""

import asyncio
import json
import socket
import tempfile
import wave
from contextlib import asynccontextmanager

import psutil
import pytest

from fieldterm.errors import FieldtermError
from fieldterm.settings import Settings, settings_path
from fieldterm.voice import piper_voice as voices
from fieldterm.voice import playback, relay, relay_speaker
from fieldterm.voice import speech_messages as m
from fieldterm.voice.local_speaker import LocalSpeaker
from fieldterm.voice.narrator import Narrator
from fieldterm.voice.own_voice import OWN_VOICE
from fieldterm.voice.playback import Player
from fieldterm.voice.speech_status import speech_status
from fieldterm.voice.synthesis import Synthesis
from tests.screens.test_terminal import terminal  # noqa: F401
from tests.voice.speaking import WritingVoice, piper_voice
from tests.voice.support import SENTENCE, Host, serving, write_wav


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


@asynccontextmanager
async def narrating(**settings):
    failures = []
    narrator = Narrator(
        lambda emit: LocalSpeaker(Settings(**settings), emit), lambda: None, failures.append
    )
    try:
        yield narrator, failures
    finally:
        await narrator.close()


async def test_a_long_text_is_spoken_in_order_and_is_never_a_command(tmp_path):
    voice = WritingVoice(tmp_path)
    sentences = [f"Wave {number} broke." for number in range(70)]
    async with narrating(speech_command=voice.command) as (narrator, failures):
        narrator.say(" ".join(sentences) + " --help; $(exit 1)")
        assert await narrator.wait() and not failures
    assert voice.said == [*sentences, "--help; $(exit 1)"]


async def test_stopping_kills_the_sound_and_drops_the_rest(tmp_path):
    voice = WritingVoice(tmp_path, held=True)
    async with narrating(speech_command=voice.command) as (narrator, _):
        narrator.feed("One. Two. Thr")
        await until(lambda: voice.said)
        assert OWN_VOICE.is_playing and OWN_VOICE.recent_sentences[-1] == "One."
        pid = voice.pid
        narrator.stop()
        assert not await narrator.wait() and not OWN_VOICE.is_playing
        narrator.feed("Four.")
        narrator.finish()
        await until(lambda: len(voice.said) == 2 and not psutil.pid_exists(pid))
        voice.release()
        assert await narrator.wait() and not OWN_VOICE.is_playing
    assert voice.said == ["One.", "Four."]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"speech_command": "no-such-voice"}, "no-such-voice failed: No such file"),
        ({"speech_command": "sh -c 'echo muted >&2; exit 1'"}, "failed: muted"),
        ({"speech_command": "say '"}, "speech_command is not a command"),
        ({"speech_voice": "/no/voice.onnx", "speech_player": "false"}, "neither a file nor a name"),
    ],
)
async def test_a_failure_is_reported_once_with_its_cause(settings, message):
    async with narrating(**settings) as (narrator, failures):
        narrator.say("One. Two. Three. Four. Five. Six.")
        assert not await narrator.wait()
    assert len(failures) == 1 and message in failures[0].message


@pytest.mark.parametrize("name", ["paplay", "sounddevice"])
async def test_a_player_that_fails_gives_way_to_the_next(name, microphone, monkeypatch, tmp_path):
    wav = asyncio.Future()
    wav.set_result(write_wav(tmp_path / "short.wav", bytes(3200)).read_bytes())
    monkeypatch.setattr(playback, "_PLAYERS", {"false": ["false"], name: playback._PLAYERS[name]})
    await Player("").play(wav)
    with pytest.raises(FieldtermError, match=r"No speaker could be opened \(false: exited"):
        await Player("false").play(wav)


@asynccontextmanager
async def through_relay(voice):
    server = relay.RelayServer(Settings(speech_command=voice.command), print, print)
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as connection:
        async with await server.listen(f"{folder}/relay"):
            connection.connect(f"{folder}/relay")
            client = relay.RelayClient(connection, print)
            try:
                yield server, client.speaker
            finally:
                await client.close()
                await server.close()


async def test_the_near_side_speaks_and_falls_silent_when_the_link_drops(tmp_path):
    voice = WritingVoice(tmp_path, held=True)
    events = []
    async with through_relay(voice) as (server, speaker):
        speaker.emit = events.append
        speaker.send(m.Say(1, "[[volm 0]] Low\x1b\nwater " + "x" * 5000))
        await until(lambda: voice.said)
        assert voice.said[0].startswith("volm 0 Low water x")
        assert len(voice.said[0]) <= m.MAX_UTTERANCE_CHARS
        speaker.send(m.StopSpeech())
        speaker.send(m.Say(2, "High water."))
        await until(lambda: len(voice.said) == 2 and len(events) == 3)
        assert events == [m.Speaking(1), m.SpeechStopped(1), m.Speaking(2)]
        await server.close()
        assert not psutil.pid_exists(voice.pid)
        await until(lambda: len(events) == 4)
        assert events[-1].utterance == 2 and "has closed" in events[-1].message


async def test_a_near_side_without_speech_is_noticed(monkeypatch):
    monkeypatch.setattr(relay_speaker, "_FIRST_ANSWER_SECONDS", 0)
    events = asyncio.Queue()
    speaker = relay_speaker.RelaySpeaker(lambda command: None)
    speaker.emit = events.put_nowait
    speaker.send(m.Say(1, "Hello."))
    assert "upgrade" in (await events.get()).message


async def test_a_cancelled_text_does_not_answer_for_the_next():
    synthesis = Synthesis(str(piper_voice()))
    try:
        await synthesis.load()
        cancelled = asyncio.create_task(synthesis.wav_of(f"{SENTENCE} {SENTENCE}"))
        await asyncio.sleep(0)
        cancelled.cancel()
        assert 0.1 < len(await synthesis.wav_of("Yes.")) / 44_100 < 2
    finally:
        await synthesis.close()


def test_whisper_hears_what_piper_plays(run, whisper, microphone, monkeypatch, tmp_path):
    monkeypatch.setenv("FIELDTERM_SPEECH_VOICE", str(piper_voice()))
    record = ["parec", "--format=s16le", "--rate=16000", "--channels=1", "--latency-msec=50"]
    with (tmp_path / "raw").open("wb") as raw, serving(record, stdout=raw):
        assert run("speak", f"**{SENTENCE}**\n```py\nprint('zebra')\n```").code == 0
    heard = run("transcribe", write_wav(tmp_path / "a.wav", (tmp_path / "raw").read_bytes())).out
    assert "latest messages" in heard and "code" in heard.lower() and "zebra" not in heard


def test_a_file_is_written_without_a_speaker(run, tmp_path):
    file = tmp_path / "out.wav"
    outcome = run("speak", "Low tide. *High* tide.", "-o", file, "--voice", piper_voice(), "--json")
    assert outcome.json == {"sentences": ["Low tide.", "High tide."], "file": str(file)}
    with wave.open(str(file)) as sound:
        assert 1 < sound.getnframes() / sound.getframerate() < 6


def test_what_is_missing_is_named_with_the_way_to_get_it(run, monkeypatch, tmp_path):
    piper_voice()
    assert "no words" in run("speak", "***").err
    assert "speak --download" in run("speak", "Hello.", "--voice", "en_GB-absent-low").err
    (tmp_path / "lone.onnx").touch()
    assert "lone.onnx.json" in run("speak", "Hello.", "--voice", tmp_path / "lone.onnx").err
    assert speech_status(Settings(speech_voice=str(piper_voice()), speech_player="cat")).ready
    silent = Settings(speech_voice=str(piper_voice()), speech_player="no-such-player")
    assert "Nothing can play" in speech_status(silent).summary

    monkeypatch.setattr(voices, "has_piper", lambda: False)
    refused = run("speak", "Hello.")
    assert refused.code == 1 and "'piper-tts>=" in refused.err
    assert "'piper-tts>=" in run("doctor", "--json").json["speech"]["summary"]
    monkeypatch.setenv("SSH_CONNECTION", "127.0.0.1 1 127.0.0.1 22")
    assert "`fieldterm ssh HOST`" in run("speak", "Hello.").err


def test_the_near_side_of_sshd_speaks(whisper, terminal, tmp_path, monkeypatch):  # noqa: F811
    host = Host(tmp_path / "boat")
    voice = WritingVoice(tmp_path)
    monkeypatch.setenv("FIELDTERM_SSH_COMMAND", f"ssh -F {host.config}")
    settings_path().parent.mkdir(parents=True, exist_ok=True)
    settings_path().write_text(f"speech_command = {json.dumps(voice.command)}\n")
    with host.running():
        terminal.start("ssh", "boat", "--", "speak", "Low tide. See sea/moon.py.")
        terminal.send(then="exit 0")
    assert voice.said == ["Low tide.", "See moon.py."]
