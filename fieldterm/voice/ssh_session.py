"""The local side of `fieldterm ssh`: it runs the system's ssh, and serves the voice relay."""

import asyncio
import os
import secrets
import shlex
import signal
import tempfile
import time
from contextlib import closing, suppress

from fieldterm import clipboard
from fieldterm.settings import Settings
from fieldterm.voice.keyboard_relay import KeyboardRelay
from fieldterm.voice.local_speaker import announce
from fieldterm.voice.reconnection import RETRY_DELAYS, SESSION_VARIABLE, Keyboard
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
# ssh gives up after 12 s of silence. A shared connection would not obey this, so none is used.
_KEEP_ALIVE = (
    "ServerAliveInterval=3",
    "ServerAliveCountMax=3",
    "ConnectTimeout=10",
    "ControlPath=none",
)
# A shorter connection counts as a failed attempt, so that a crash at each start is not endless.
_STEADY_SECONDS = 20
_LINK_LOST = "The link was lost. The microphone is off, and your work goes on over there."
_CONVERSATION_ENDED = "The link was lost. When it is back, press {key} to talk again."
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
    reconnects: bool = False,
) -> int:
    """Run fieldterm on the host, and return ssh's last exit code. `terminal` is the local one.

    With `reconnects`, fieldterm is run again whenever a link that once worked is lost.
    """
    session = _Session(settings, ssh, ssh_arguments, arguments, terminal)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, session.end, number)
    try:
        return await _stay_connected(session, reconnects)
    finally:
        await session.stop_announcing()


async def _stay_connected(session: "_Session", reconnects: bool) -> int:
    delays = iter(RETRY_DELAYS)
    while True:
        code, seconds_connected = await session.connect()
        if not (reconnects and is_link_failure(code) and session.may_reconnect):
            return code
        if seconds_connected > _STEADY_SECONDS:
            delays = iter(RETRY_DELAYS)
        delay = next(delays, None)
        if delay is None:
            return code
        await session.wait_to_reconnect(delay, was_connected=seconds_connected > 0)
        if not session.may_reconnect:
            return code


def is_link_failure(code: int) -> bool:
    return code == SSH_FAILED or code < 0


class _Session:
    """One run of `fieldterm ssh`, which may take several connections."""

    def __init__(
        self,
        settings: Settings,
        ssh: list[str],
        ssh_arguments: list[str],
        arguments: list[str],
        terminal: int,
    ) -> None:
        self._settings = settings
        self._ssh = ssh
        self._ssh_arguments = ssh_arguments
        self._arguments = arguments
        self._name = secrets.token_hex(12)
        self._indicator = _MicrophoneIndicator(terminal)
        self._keyboard = Keyboard()
        self._process: asyncio.subprocess.Process | None = None
        self._has_logged_in = False
        self._ended = asyncio.Event()
        self._was_in_conversation = False
        self._conversation_key = ""
        self._announcing: asyncio.Task[None] | None = None

    @property
    def may_reconnect(self) -> bool:
        """A host that never let us in is not tried again, since its name or key may be wrong."""
        return self._has_logged_in and not self._ended.is_set()

    def end(self, signal_number: int) -> None:
        self._ended.set()
        if self._process:
            with suppress(ProcessLookupError):
                self._process.send_signal(signal_number)

    async def connect(self) -> tuple[int, float]:
        """Run ssh once. Returns its exit code, and for how many seconds it was logged in."""
        # Not TMPDIR, which can be too long for a socket, or hold a colon that ssh would split at.
        with tempfile.TemporaryDirectory(prefix="fieldterm-", dir="/tmp") as folder:
            local_socket = f"{folder}/voice"
            relay = RelayServer(self._settings, self._indicator.show, self._copy)
            listener = await relay.listen(local_socket)
            code, seconds_connected = await self._run_ssh(local_socket, relay)
            self._was_in_conversation = relay.permission.is_in_conversation
            self._conversation_key = relay.permission.conversation_keys.split(",")[0]
            listener.close()
            await relay.close()
        if code == SSH_FAILED or not 0 <= code < 128:
            self._indicator.write(f"\x1b7{_RESET_TERMINAL}")
            self._keyboard.reset()
        return code, seconds_connected

    async def wait_to_reconnect(self, seconds: float, was_connected: bool) -> None:
        if was_connected:
            self._indicator.write(f"\r\n{_LINK_LOST}\r\n")
        if self._was_in_conversation:  # The person may not be looking at the screen.
            await self.stop_announcing()
            text = _CONVERSATION_ENDED.format(key=self._conversation_key.upper())
            self._announcing = asyncio.create_task(announce(self._settings, text))
        self._indicator.write(
            f"Connecting again in {seconds} s. Enter tries now; Ctrl+C quits.\r\n"
        )
        waits = [
            asyncio.create_task(self._keyboard.wait_for_enter()),
            asyncio.create_task(self._ended.wait()),
        ]
        await asyncio.wait(waits, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        for wait in waits:
            wait.cancel()
        await asyncio.wait(waits)
        self._keyboard.reset()  # In the app, what was typed meanwhile would be commands.

    async def stop_announcing(self) -> None:
        if self._announcing:
            self._announcing.cancel()
            await asyncio.wait([self._announcing])

    async def _run_ssh(self, local_socket: str, relay: RelayServer) -> tuple[int, float]:
        # Not `start_process`: ssh needs our terminal and our session.
        command = self._command(local_socket)
        if not os.isatty(0):  # There are no keys, so the microphone stays closed.
            self._process = await asyncio.create_subprocess_exec(*command)
            return await self._process.wait(), 0

        with closing(KeyboardRelay(relay.permission.on_input)) as keys:
            self._process = await asyncio.create_subprocess_exec(*command, stdin=keys.ssh_input)
            login = asyncio.create_task(self._forward_keys(keys, self._process))
            code = await self._process.wait()
            seconds_connected = time.monotonic() - login.result() if login.done() else 0
            login.cancel()
        return code, seconds_connected

    async def _forward_keys(self, keys: KeyboardRelay, ssh: asyncio.subprocess.Process) -> float:
        """Start passing on keys once ssh has logged in, and return the time at which it did."""
        await keys.wait_for_session()
        keys.forward_to(ssh)
        self._has_logged_in = True
        return time.monotonic()

    def _command(self, local_socket: str) -> list[str]:
        remote_socket = f"/tmp/fieldterm-voice-{secrets.token_hex(12)}"
        remote_command = ["env", f"{SESSION_VARIABLE}={self._name}", "sh", "-c", _REMOTE_SCRIPT]
        remote_command += ["sh", remote_socket, self._settings.remote_fieldterm, *self._arguments]
        forwarding = ["-o", "ExitOnForwardFailure=no", "-R", f"{remote_socket}:{local_socket}"]
        # ssh refuses a command for a host whose config has a RemoteCommand.
        session = ["-t", "-o", "RemoteCommand=none"]
        # ssh takes an option's first value, so the person's own arguments come before these.
        keep_alive = [f"-o{option}" for option in _KEEP_ALIVE]
        options = [*session, *forwarding, *self._ssh_arguments, *keep_alive]
        return [*self._ssh, *options, shlex.join(remote_command)]

    def _copy(self, text: str) -> None:
        if not clipboard.set_on_this_machine(text):
            self._indicator.write(clipboard.osc52(text))
