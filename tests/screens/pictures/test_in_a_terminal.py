"""The real app in a pseudo-terminal that answers as a terminal with graphics does."""

import fcntl
import os
import struct
import subprocess
import sys
import termios
import time
from multiprocessing import connection
from pathlib import Path

import pytest

from fieldterm.folders import cache_folder
from tests.screens.driver import TIMEOUT_SECONDS
from tests.screens.pictures.helpers import RED, WHITE, kitty_uploads, quarters, sixel_images

REPLIES = {
    "kitty": b"\x1bP>|kitty(0.35.2)\x1b\\\x1b[6;20;10t\x1b[?62;c",
    "sixel": b"\x1bP>|foot(1.16.2)\x1b\\\x1b[6;20;10t\x1b[?62;4;22c",
}


class AppInTerminal:
    def __init__(self, document):
        self.terminal, child = os.openpty()
        fcntl.ioctl(child, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        command = [Path(sys.executable).with_name("fieldterm"), "--doc", document]
        self.process = subprocess.Popen(
            command, stdin=child, stdout=child, stderr=child, start_new_session=True
        )
        os.close(child)

    def send(self, data, until):
        """Send some input, and return the output up to the moment when `until` accepts it."""
        os.write(self.terminal, data)
        output = b""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not until(output.decode(errors="replace")):
            assert time.monotonic() < deadline, output[-2000:]
            if connection.wait([self.terminal], 1):
                output += os.read(self.terminal, 1 << 20)
        return output.decode(errors="replace")

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)


def pictures_in(output):
    return sixel_images(output) + [picture for _, picture in kitty_uploads(output)]


def reaches_the_last_pixel(output):
    pictures = pictures_in(output)
    return any(p.getpixel((p.width - 1, p.height - 1)) == WHITE for p in pictures)


@pytest.mark.parametrize("protocol", REPLIES)
def test_a_boxs_picture_is_drawn_enlarged_and_saved(boxes, protocol):
    boxes.run("Plot", f"class P:\n    def _repr_png_(self): return {quarters(400, 400)!r}\nP()")
    app = AppInTerminal(boxes.folder)
    try:
        app.send(b"", until=lambda output: "\x1b[c" in output)
        small = pictures_in(app.send(REPLIES[protocol], until=reaches_the_last_pixel))[0]
        assert small.getpixel((0, 0)) == RED

        def has_larger_picture(output):
            return any(picture.width == 440 for picture in pictures_in(output))

        assert small.width < 440
        app.send(b"V", until=has_larger_picture)
        app.send(b"o", until=lambda output: "Saved in" in output)
        assert len(list((cache_folder() / "pictures").glob("*.png"))) == 1

        last_output = app.send(b"\x11", until=lambda output: "\x1b[?1049l" in output)
        assert ("a=d,d=I" in last_output) == (protocol == "kitty")
    finally:
        app.close()
