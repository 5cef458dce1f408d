"""The local side of `fieldterm ssh`: it runs the system's ssh, and serves the voice relay."""

import asyncio
import os
import secrets
import shlex
import signal
import tempfile
from contextlib import suppress

from fieldterm import clipboard
from fieldterm.settings import Settings
from fieldterm.voice.relay import SOCKET_VARIABLE, RelayServer

# Exit codes of ssh.
NOT_INSTALLED = 127
SSH_FAILED = 255
# Finds and runs fieldterm on the host. Its arguments are the socket, the program's name, and the
# program's arguments. A command over ssh gets a PATH that lacks the folders of pip and pipx.
_REMOTE_SCRIPT = (
    f"{SOCKET_VARIABLE}=$1; export {SOCKET_VARIABLE}; name=$2; shift 2;"
    ' PATH="$PATH:$HOME/.local/bin";'
    ' found=$(command -v "$name" || "$SHELL" -lc "command -v $name" </dev/null 2>/dev/null'
    ' | tail -n 1); [ -x "$found" ] && exec "$found" "$@";'
    f' rm -f "${SOCKET_VARIABLE}"; exit {NOT_INSTALLED}'
)
_BADGE = " ● MICROPHONE ON "
# The first byte ends any sequence that the remote side has left open to swallow ours.
_AT_TOP_RIGHT = "\x18\x1b7\x1b[1;999H\x1b[{back}D\x1b[0;{style}m{text}\x1b8"
# Switches off the modes that a full-screen program leaves on when its connection is lost.
_RESET_TERMINAL = (
    "\x18\x1b[<u\x1b[?1000;1002;1003;1004;1006;1015;2004;2026;2048l\x1b[?1049l\x1b[?7;25h\x1b[0m"
)


class _MicrophoneIndicator:
    """Shows that the microphone is on. It is redrawn often, so the remote side cannot hide it."""

    def __init__(self, terminal: int) -> None:
        self._terminal = terminal
        self._repainting: asyncio.TimerHandle | None = None

    def write(self, text: str) -> None:
        with suppress(OSError):
            os.write(self._terminal, text.encode())

    def show(self, is_open: bool) -> None:
        if self._repainting:
            self._repainting.cancel()
        if is_open:
            self.write("\x18\a\x1b[22;2t\x1b]2;● microphone on\a")
            self._paint()
        else:
            blank = _AT_TOP_RIGHT.format(back=len(_BADGE), style="0", text=" " * len(_BADGE))
            self.write(f"{blank}\x1b]2;\a\x1b[23;2t")

    def _paint(self) -> None:
        self.write(_AT_TOP_RIGHT.format(back=len(_BADGE), style="1;7;31", text=_BADGE))
        self._repainting = asyncio.get_running_loop().call_later(0.1, self._paint)


async def run_session(
    settings: Settings,
    ssh: list[str],
    ssh_arguments: list[str],
    arguments: list[str],
    terminal: int,
) -> int:
    """Run fieldterm on the host, and return ssh's exit code. `terminal` is the local terminal."""
    indicator = _MicrophoneIndicator(terminal)
    loop = asyncio.get_running_loop()

    def copy(text: str) -> None:
        if not clipboard.set_on_this_machine(text):
            indicator.write(clipboard.osc52(text))

    # Not TMPDIR, which can be too long for a socket, or hold a colon that ssh would split at.
    with tempfile.TemporaryDirectory(prefix="fieldterm-", dir="/tmp") as folder:
        local_socket = f"{folder}/voice"
        remote_socket = f"/tmp/fieldterm-voice-{secrets.token_hex(12)}"
        listener = await RelayServer(settings, indicator.show, copy).listen(local_socket)
        remote_command = ["sh", "-c", _REMOTE_SCRIPT, "sh"]
        remote_command += [remote_socket, settings.remote_fieldterm, *arguments]
        forwarding = ["-o", "ExitOnForwardFailure=no", "-R", f"{remote_socket}:{local_socket}"]
        # ssh refuses a command for a host whose config has a RemoteCommand.
        session = ["-t", "-o", "RemoteCommand=none"]
        # Not `start_process`: ssh needs our terminal and our session.
        process = await asyncio.create_subprocess_exec(
            *ssh, *session, *forwarding, *ssh_arguments, shlex.join(remote_command)
        )
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            loop.add_signal_handler(number, _forward_signal, process, number)
        code = await process.wait()
        listener.close()
    if code == SSH_FAILED or not 0 <= code < 128:
        indicator.write(f"\x1b7{_RESET_TERMINAL}")
    return code


def _forward_signal(process: asyncio.subprocess.Process, number: int) -> None:
    with suppress(ProcessLookupError):
        process.send_signal(number)
