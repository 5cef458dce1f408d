"""The microphone and the transcriber, with a real Whisper model."""

import asyncio
import json
import random
import sys
import tempfile
from contextlib import aclosing, asynccontextmanager

import pytest

from fieldterm.errors import FieldtermError
from fieldterm.settings import Settings, load_settings
from fieldterm.voice import capture, speech_model
from fieldterm.voice import messages as m
from fieldterm.voice.clip import cut_point
from fieldterm.voice.local_dictation import LocalDictation
from fieldterm.voice.relay import RelayServer
from fieldterm.voice.talk_key import TalkKey
from tests.agent.helpers import eventually
from tests.engine.helpers import is_alive
from tests.voice.support import raw_audio, recorder_of, speak, write_wav

SECOND = bytes(m.BYTES_PER_SECOND)


class Listener:
    def __init__(self, **settings):
        self.settings = load_settings()
        self.events = []
        for name, value in settings.items():
            setattr(self.settings, name, value)
        self.dictation = LocalDictation(self.settings, self.events.append)
        self.send = self.dictation.send

    async def next(self, kind, clip=1, matches=lambda event: True):
        def found():
            return [e for e in self.events if isinstance(e, kind) and e.clip == clip and matches(e)]

        return (await eventually(found))[0]

    async def answer(self, clip=1):
        return await self.next(m.Heard | m.Failed, clip)


@asynccontextmanager
async def listening(**settings):
    listener = Listener(**settings)
    yield listener
    await listener.dictation.close()


@pytest.fixture
def speech(tmp_path):
    return raw_audio(speak(tmp_path / "speech.wav"))


def noise(seconds):
    rng = random.Random(1)
    return b"".join(
        int(rng.gauss(0, 300)).to_bytes(2, "little", signed=True) for _ in range(16_000 * seconds)
    )


@pytest.mark.parametrize("recorder", ["sounddevice", "parec"])
async def test_real_capture_falls_back_to_a_recorder_on_the_path(
    microphone, tmp_path, monkeypatch, recorder
):
    found = capture.recorders("")
    if recorder == "parec":
        found["sounddevice"] = [
            sys.executable,
            "-c",
            "raise SystemExit('PortAudio library not found')",
        ]
    monkeypatch.setattr(
        capture, "recorders", lambda chosen: {n: found[n] for n in ("sounddevice", recorder)}
    )
    async with aclosing(capture.listen("")) as pieces:
        assert capture.loudness(await anext(pieces)) == 0
        playing = asyncio.create_task(
            asyncio.to_thread(microphone.play, speak(tmp_path / "a.wav", "Hello"))
        )
        async with asyncio.timeout(30):
            while capture.loudness(await anext(pieces)) < 0.4:
                pass
    await playing
    await eventually(lambda: not microphone.is_open())


async def test_clips_queue_and_the_transcriber_stays_warm(whisper, speech, tmp_path):
    async with listening(voice_recorder=recorder_of(tmp_path / "a", speech)) as talk:
        processes = set()
        for clip in (1, 2):
            talk.send(m.Start(clip))
            await talk.next(m.Level, clip, lambda e: e.seconds > len(speech) / len(SECOND))
            talk.send(m.Stop())
            processes.add(talk.dictation.transcriber)
        for clip in (1, 2):
            assert "latest messages" in (await talk.answer(clip)).text
        (process,) = processes
        assert process.returncode is None
    assert not is_alive(process.pid)


@pytest.mark.parametrize(
    "audio", [SECOND * 12, noise(3), b"\0" * 3200], ids=["silence", "hiss", "a blink"]
)
async def test_silence_gives_nothing(whisper, tmp_path, audio):
    async with listening(voice_recorder=recorder_of(tmp_path / "a", audio, False)) as talk:
        talk.send(m.Hints(["Thank you", "tides"]))
        talk.send(m.Start(1))
        assert await talk.answer() == m.Heard(1, "")


async def test_hints_reach_the_model(whisper, tmp_path):
    audio = raw_audio(speak(tmp_path / "a.wav", "Please show me the Kwazar chart."))
    async with listening(voice_recorder=recorder_of(tmp_path / "a", audio, False)) as talk:
        talk.send(m.Start(1))
        plain = await talk.answer(1)
        talk.send(m.Hints(["Savings", "Kwazar"]))
        talk.send(m.Start(2))
        assert "Kwazar" in (await talk.answer(2)).text and "Kwazar" not in plain.text


async def test_long_speech_is_cut_at_pauses_and_loses_nothing(whisper, speech, tmp_path, home):
    import numpy

    long = (speech + SECOND) * 8
    floats = numpy.frombuffer(long, "<i2").astype("float32") / 32768
    assert cut_point(floats[: 5 * m.SAMPLE_RATE]) == 0
    cut = cut_point(floats[: 11 * m.SAMPLE_RATE])
    assert cut > 6 * m.SAMPLE_RATE and abs(floats[cut - 1600 : cut + 1600]).max() < 0.01
    async with listening(voice_recorder=recorder_of(tmp_path / "a", long)) as talk:
        talk.send(m.Start(1))
        await talk.next(m.Level, 1, lambda e: e.seconds > len(long) / len(SECOND))
        talk.send(m.Stop())
        assert (await talk.answer()).text.count("settings") == 8
    assert not [path for path in home.rglob("*") if path.is_file() and path.stat().st_size > 10_000]


async def test_the_limit_shuts_the_microphone_and_keeps_the_words(whisper, speech, tmp_path):
    recorder = recorder_of(tmp_path / "a", speech + SECOND + speech)
    async with listening(voice_recorder=recorder, voice_seconds=4) as talk:
        talk.send(m.Start(1))
        assert (await talk.next(m.Closed)).at_limit
        await eventually(lambda: not is_alive(int((tmp_path / "a.pid").read_text())))
        assert (await talk.answer()).text.count("settings") == 1


async def test_a_discarded_clip_gives_no_text(whisper, speech, tmp_path):
    async with listening(
        voice_recorder=recorder_of(tmp_path / "a", speech), voice_seconds=5
    ) as talk:
        talk.send(m.Start(1))
        await talk.next(m.Level)
        talk.send(m.Discard())
        assert not (await talk.next(m.Closed)).at_limit
        talk.send(m.Start(2))
        await talk.answer(2)
        assert [event.clip for event in talk.events if isinstance(event, m.Heard)] == [2]


async def test_a_dead_transcriber_is_reported_and_replaced(whisper, speech, tmp_path):
    async with listening(voice_recorder=recorder_of(tmp_path / "a", speech)) as talk:
        talk.send(m.Start(1))
        await talk.next(m.Level)
        (await eventually(lambda: talk.dictation.transcriber)).kill()
        assert "stopped unexpectedly" in (await talk.answer()).message
        await talk.next(m.Closed)
        talk.settings.voice_seconds = 5
        talk.send(m.Start(2))
        assert "settings" in (await talk.answer(2)).text


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"voice_recorder": "no-such-recorder"}, "No microphone could be opened (no-such-recorder"),
        ({"voice_recorder": "sh -c 'echo busy >&2'"}, "(sh: busy)"),
        ({"voice_recorder": "'"}, "is not a command"),
        ({"voice_model": "small.en"}, "transcribe --download"),
        ({"voice_model": "/no/such/folder"}, "neither a folder nor a name"),
        ({"voice_model": "/"}, "it has no model.bin"),
        ({"voice_language": "klingon"}, "no 'klingon'"),
        ({"voice_device": "cuda"}, 'voice_device = "cpu"'),
    ],
)
async def test_what_is_missing_is_named(whisper, tmp_path, settings, words):
    if "voice_device" in settings and speech_model.device_of(Settings()) == "cuda":
        pytest.skip("needs a machine with no GPU")
    async with listening(**{"voice_recorder": recorder_of(tmp_path / "a", b"")} | settings) as talk:
        talk.send(m.Start(1))
        assert words in (await talk.answer()).message


def test_the_default_model_suits_the_device():
    choices = [("cpu", "en"), ("cpu", "de"), ("cuda", "en")]
    names = [
        speech_model.model_name(Settings(voice_device=d, voice_language=n)) for d, n in choices
    ]
    assert names == ["small.en", "small", "large-v3-turbo"]


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [("wav", ""), ("mp3", "mp3"), ("flac", "flac"), ("m4a", "aac"), ("ogg", "libopus")],
)
def test_transcribe_takes_common_formats(run, whisper, tmp_path, suffix, codec):
    import av

    path = wav = speak(tmp_path / "speech.wav")
    if codec:
        with av.open(wav) as source, av.open(path := tmp_path / f"a b.{suffix}", "w") as target:
            stream = target.add_stream(codec, rate=48_000)
            for frame in (*source.decode(audio=0), None):
                target.mux(stream.encode(frame))
    heard = run("transcribe", path, "--json").json
    assert "latest messages" in heard["text"] and 3 < heard["seconds"] < 5


def test_transcribe_explains_itself(run, whisper, tmp_path):
    silent = run("transcribe", write_wav(tmp_path / "s.wav", SECOND * 3))
    assert (silent.code, silent.out) == (0, "")
    (tmp_path / "t.wav").write_text("not audio")
    assert "holds no audio" in run("transcribe", tmp_path / "t.wav").err
    assert "No such file" in run("transcribe", tmp_path / "none.wav").err
    absent = run("transcribe", tmp_path / "s.wav", "--voice-model", "tiny.en")
    assert absent.code == 1 and "--download" in absent.err


class Sent(list):
    send = list.append


def key_with(monkeypatch, **settings):
    now, sent = [0.0], Sent()
    monkeypatch.setattr(TalkKey, "dictation", sent)
    key = TalkKey(Settings(**settings), lambda: None, print, clock=lambda: now[0])

    def press(*times):
        for now[0] in times:
            key.press()
        return [type(command).__name__ for command in sent]

    return key, press


async def test_a_held_key_ends_when_its_repeats_do(monkeypatch):
    key, press = key_with(monkeypatch, voice_hold=True)
    assert press(0, 0.5, 0.53, 0.56) == ["Start"]
    await eventually(lambda: not key.recording)
    assert press() == ["Start", "Stop"]
    assert press(10, 13)[2:] == ["Start", "Stop"]


async def test_holding_the_key_in_toggle_mode_does_not_flutter(monkeypatch):
    _, press = key_with(monkeypatch)
    assert press(0, 0.5, 0.53, 0.56, 0.59) == ["Start", "Stop"]


def test_under_plain_ssh_the_key_explains(monkeypatch):
    monkeypatch.setenv("SSH_CONNECTION", "a b c d")
    with pytest.raises(FieldtermError, match="fieldterm ssh HOST"):
        TalkKey(Settings(), print, print).press()


async def test_the_relay_server_offers_only_dictation_and_copying(whisper, speech, tmp_path):
    settings, microphone, copied = load_settings(), [], []
    settings.voice_recorder, settings.voice_seconds = recorder_of(tmp_path / "a", speech), 4
    with tempfile.TemporaryDirectory() as folder:
        relay = RelayServer(settings, microphone.append, copied.append)
        server = await relay.listen(f"{folder}/s")
        relay.permission.on_input(b"\x14")
        reader, writer = await asyncio.open_unix_connection(f"{folder}/s")
        asked = [{"type": "download"}, {"type": "paste"}, {"type": "copy", "text": "a"}, [1]]
        asked.append({"type": "start", "clip": 1, "limit": 9999, "voice_recorder": "touch x"})
        writer.write(b"\xff\n" + b"".join(json.dumps(each).encode() + b"\n" for each in asked))
        events = []
        while not events or events[-1]["type"] != "heard":
            events.append(json.loads(await reader.readline()))
        second, _ = await asyncio.open_unix_connection(f"{folder}/s")
        assert await second.read() == b""
        assert {"type": "closed", "clip": 1, "at_limit": True} in events
        assert {event["type"] for event in events} == {"level", "closed", "heard"}
        assert len(json.dumps(events)) < 3000 and (microphone, copied) == ([True, False], ["a"])

        settings.voice_seconds = 600
        writer.write(b'{"type": "start", "clip": 2}\n{"type": "listen", "clip": 3}\n')
        assert b"only after you press ctrl+t" in await reader.readline()
        assert b"only after you press f9" in await reader.readline()
        assert microphone == [True, False]

        relay.permission.on_input(b"\x1b[20~")
        writer.write(b'{"type": "listen", "clip": 4, "silence": 600}\n')
        events = [json.loads(await reader.readline())]
        while events[-1]["type"] != "heard":
            events.append(json.loads(await reader.readline()))
        kinds = [event["type"] for event in events if event["type"] not in ("level", "partial")]
        assert kinds == ["speech_started", "closed", "heard"]
        assert "latest messages" in events[-1]["text"]

        await eventually(lambda: microphone == [True, False] * 2)
        settings.voice_recorder = recorder_of(tmp_path / "a", b"")
        writer.write(b'{"type": "listen", "clip": 5, "silence": 600}\n')
        await reader.readline()
        relay.permission.on_input(b"\x1b[20~")  # The host is not asked.
        await eventually(lambda: microphone == [True, False] * 3)
        await reader.readuntil(b'"closed"')
        await reader.readline()

        relay.permission.on_input(b"\x14")
        writer.write(b'{"type": "start", "clip": 6}\n')
        await reader.readline()
        writer.close()
        await eventually(lambda: microphone == [True, False] * 4)
        server.close()
        await relay.close()
