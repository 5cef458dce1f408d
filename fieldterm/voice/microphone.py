"""`python -m fieldterm.voice.microphone`: a recorder that writes raw audio to stdout.

It is a separate process because PortAudio writes to the terminal, and can hang or crash.
"""

import sys

from fieldterm.voice.messages import SAMPLE_RATE


def _record() -> None:
    import sounddevice

    with sounddevice.RawInputStream(samplerate=SAMPLE_RATE, channels=1, dtype="int16") as stream:
        while True:
            sys.stdout.buffer.write(stream.read(SAMPLE_RATE // 20)[0])
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    try:
        _record()
    except Exception as error:  # The last line of stderr is shown to the person.
        sys.exit(str(error))
