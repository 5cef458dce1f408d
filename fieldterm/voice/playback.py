"""The programs that make sound: players of WAV audio, and commands that speak text themselves."""

import asyncio
import shlex
import shutil
import signal
import subprocess
from collections.abc import Awaitable

from fieldterm.errors import FieldtermError
from fieldterm.processes import describe_exit, module_command, signal_group, start_process

# Each plays a WAV file from stdin. A short buffer lets the sound start and stop at once.
_PLAYERS = {
    "paplay": ["paplay", "--latency-msec=40", "--client-name=fieldterm"],
    "sounddevice": module_command("fieldterm.voice.loudspeaker"),
    "aplay": ["aplay", "-q", "--buffer-time=100000"],
    "play": ["play", "-q", "-t", "wav", "-"],
}
# Far longer than any utterance. A program that hangs must not hold the conversation up for ever.
_TIMEOUT_SECONDS = 120


class ProgramError(FieldtermError):
    """A program could not start, or ended without success."""


def configured_command(setting: str, value: str) -> list[str]:
    try:
        program, *arguments = shlex.split(value)
    except ValueError:
        raise FieldtermError(f"The setting {setting} is not a command.") from None
    return [program, *arguments]


def players(configured: str) -> dict[str, list[str]]:
    """Return the commands to try, by name. A player from the settings is the only one tried."""
    if configured:
        command = configured_command("speech_player", configured)
        return {command[0]: command}
    return {name: command for name, command in _PLAYERS.items() if shutil.which(command[0])}


class Player:
    """Plays sound with the first player that works, and tries that one first from then on."""

    def __init__(self, configured: str) -> None:
        self._configured = configured
        self._last_working = ""

    async def play(self, wav: "asyncio.Future[bytes]") -> None:
        """Return when the sound has ended. The player starts up while `wav` is still being made."""
        commands = players(self._configured)
        reasons = []
        for name in sorted(commands, key=lambda name: name != self._last_working):
            try:
                await run_with_input(commands[name], wav)
            except ProgramError as error:
                reasons.append(f"{name}: {error}")
            else:
                self._last_working = name
                return
        await wav  # A missing voice is the first thing to mend.
        raise FieldtermError(
            f"No speaker could be opened ({'; '.join(reasons)}). Connect one, install PortAudio"
            " (libportaudio2), or name a player as speech_player in the settings."
        )


async def run_with_input(command: list[str], data: Awaitable[bytes]) -> None:
    """Run a program to its end. Cancelling this kills it and its children, and so its sound."""
    try:
        process = await start_process(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    except OSError as error:
        raise ProgramError(error.strerror) from None
    try:
        _, errors = await asyncio.wait_for(process.communicate(await data), _TIMEOUT_SECONDS)
    except TimeoutError:
        raise ProgramError("it did not finish") from None
    finally:
        if process.returncode is None:
            signal_group(process.pid, signal.SIGKILL)
            assert process.stdin
            process.stdin.close()
            await process.wait()
    if process.returncode:
        last_line = errors.decode(errors="replace").strip().rpartition("\n")[2]
        raise ProgramError(last_line[:120] or describe_exit(process.returncode))
