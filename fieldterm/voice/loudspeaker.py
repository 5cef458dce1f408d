"""`python -m fieldterm.voice.loudspeaker`: a player for the WAV file on its stdin.

It is a separate process because PortAudio writes to the terminal, and can hang or crash.
"""

import io
import sys
import wave


def _play() -> None:
    import sounddevice

    with (
        wave.open(io.BytesIO(sys.stdin.buffer.read())) as file,
        sounddevice.RawOutputStream(file.getframerate(), channels=1, dtype="int16") as stream,
    ):
        stream.write(file.readframes(file.getnframes()))


if __name__ == "__main__":
    try:
        _play()
    except Exception as error:  # The last line of stderr is shown to the person.
        sys.exit(str(error))
