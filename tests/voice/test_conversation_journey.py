"""A whole job by voice through a real sshd, in a room where the microphone hears the speaker.

Piper says the person's words into PulseAudio's null sink. The app's own voice plays into the same
sink, and Whisper listens to a recording of it.
"""

import subprocess

from fieldterm.voice.messages import SAMPLE_RATE
from tests.agent.provider_server import calls
from tests.engine.helpers import wait_until
from tests.screens.test_terminal import FIELDTERM, terminal  # noqa: F401
from tests.voice.speaking import piper_voice
from tests.voice.support import serving, write_wav
from tests.voice.test_over_ssh import configure, host  # noqa: F401


def output_of(*arguments):
    return subprocess.run([FIELDTERM, *arguments], check=True, capture_output=True).stdout.decode()


def wait_for_speech(tmux):
    """Wait until the app has begun to speak and has finished. It may show the words first."""
    tmux.send(then="● speaking")
    tmux.send(then="● listening")


def test_a_job_is_asked_for_approved_and_answered_by_voice(
    whisper,
    microphone,
    host,  # noqa: F811
    provider,
    terminal,  # noqa: F811
    tmp_path,
    monkeypatch,
):
    tmux = terminal
    monkeypatch.setenv("FIELDTERM_SPEECH_VOICE", str(piper_voice()))
    request, approval, room = (tmp_path / name for name in ("request.wav", "yes.wav", "room.raw"))
    output_of("speak", "Please count the boats in the harbor.", "-o", request)
    output_of("speak", "Yes, go ahead.", "-o", approval)
    model = {"model": '"openai/any"', "api_base": f'"{provider.base("openai")}"'}
    configure(host.home / ".config/fieldterm/settings.toml", **model)
    provider.will(
        calls("new_box", name="Boats", code="6 * 7"),
        calls("run_box", box="Boats"),
        "There are **many boats** in the water this morning.\n\n```\nelephant = 1\n```",
    )
    recorder = ["parec", "--format=s16le", f"--rate={SAMPLE_RATE}", "--channels=1"]
    with host.running(), room.open("wb") as recording:
        tmux.start("ssh", "boat", "--", "--doc", host.home / "doc")
        tmux.send(then="No boxes yet")
        tmux.send("F9", then="● listening")
        microphone.play(request)
        tmux.send(then="Yes, once")
        with serving([*recorder, "--latency-msec=50"], stdout=recording):
            wait_for_speech(tmux)
            assert len(provider.requests) == 2  # Our own "Yes or no?" has approved nothing.
            microphone.play(approval)
            tmux.send(then="this morning")
            wait_for_speech(tmux)
        tmux.send("F9", then="")
        wait_until(lambda: not microphone.is_open())
        wait_until(lambda: "f9 ends" not in tmux.send(then=""))
        assert "Traceback" not in tmux.send("C-c", then="exit 0")

    messages = provider.requests[-1]["messages"]
    assert len(provider.requests) == 3 and "42" in messages[-1]["content"]
    (said,) = (message["content"] for message in messages if message["role"] == "user")
    assert "count the" in said.lower()
    heard = output_of("transcribe", write_wav(tmp_path / "room.wav", room.read_bytes())).lower()
    assert "this morning" in heard and "elephant" not in heard
