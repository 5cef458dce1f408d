"""Real parts for voice tests: synthetic speech, a PulseAudio microphone and an sshd on loopback."""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
import sys
import wave
from contextlib import contextmanager
from pathlib import Path

from tests.engine.helpers import wait_until
from tests.requirements import require_programs

WHISPER = Path(__file__).parents[2] / ".models" / "whisper-base"
SENTENCE = "Open the settings and show me the latest messages."
_PATH = f"{os.environ.get('PATH', '')}:/usr/sbin"


def needs(*programs):
    require_programs(*programs, path=_PATH)


def speak(path, text=SENTENCE):
    needs("espeak-ng")
    subprocess.run(["espeak-ng", "-v", "en-us", "-s", "150", "-w", path, text], check=True)
    return path


def raw_audio(wav):
    """Return a WAV file's samples in the form that a recorder gives them."""
    from faster_whisper import decode_audio

    return (decode_audio(str(wav)) * 32767).astype("<i2").tobytes()


def write_wav(path, audio):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(audio)
    return path


def recorder_of(path, audio, then_silence=True):
    """Return a recorder command that gives this audio at once, and then silence in real time."""
    path.write_bytes(audio)
    quiet = "; while head -c 3200 /dev/zero; do sleep 0.1; done" if then_silence else ""
    return shlex.join(["sh", "-c", f"echo $$ > {path}.pid; cat {path}{quiet}"])


@contextmanager
def serving(command, **options):
    process = subprocess.Popen(command, **options)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


class Microphone:
    """A PulseAudio server whose microphone hears whatever is passed to `play`."""

    def __init__(self, folder):
        self.variables = {"PULSE_SERVER": f"unix:{folder}/socket", "PULSE_SOURCE": "mic.monitor"}
        self.variables["XDG_RUNTIME_DIR"] = str(folder)
        self.command = [
            *("pulseaudio", "-n", "--daemonize=no", "--exit-idle-time=-1", "--disable-shm"),
            *("--use-pid-file=no", "--log-level=error", "-L"),
            f"module-native-protocol-unix socket={folder}/socket auth-anonymous=1",
            *("-L", "module-null-sink sink_name=mic rate=16000 channels=1 norewinds=1"),
        ]

    def is_up(self):
        return b"mic.monitor" in self._listed("sources")

    def is_open(self):
        return bool(self._listed("source-outputs"))

    def play(self, wav):
        subprocess.run(["paplay", "-d", "mic", wav], check=True)

    def _listed(self, what):
        return subprocess.run(["pactl", "list", "short", what], capture_output=True).stdout


class Host:
    """An sshd with throwaway keys, whose sessions get a home folder of their own."""

    def __init__(self, folder, *options, has_fieldterm=True):
        needs("sshd", "ssh", "ssh-keygen")
        self.home = folder / "home"
        self.home.mkdir(parents=True)
        for name in ("host_key", "user_key"):
            keygen = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name]
            subprocess.run(keygen, check=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        programs = folder / "bin"
        programs.mkdir()
        (programs / "python3").symlink_to(Path(sys.executable).resolve())
        if has_fieldterm:
            installed = self.home / ".local" / "bin"
            installed.mkdir(parents=True)
            (installed / "fieldterm").symlink_to(Path(sys.executable).with_name("fieldterm"))
        server = f"""
            ListenAddress 127.0.0.1:{self.port}
            HostKey {folder}/host_key
            AuthorizedKeysFile {folder}/user_key.pub
            AuthenticationMethods publickey
            PidFile none
            StrictModes no
            PermitUserRC no
            SetEnv HOME={self.home} PATH={programs}:/usr/bin:/bin LANG=C.UTF-8
        """
        (folder / "sshd_config").write_text("\n".join([*options, server]))
        (folder / "known").write_text(f"boat {(folder / 'host_key.pub').read_text()}")
        (folder / "ssh_config").write_text(f"""
            HostName 127.0.0.1
            Port {self.port}
            User {getpass.getuser()}
            HostKeyAlias boat
            IdentityFile {folder}/user_key
            IdentitiesOnly yes
            IdentityAgent none
            UserKnownHostsFile {folder}/known
            UpdateHostKeys no
        """)
        self.config, self._folder = folder / "ssh_config", folder

    @contextmanager
    def running(self):
        if os.getuid() == 0:  # As root, sshd insists on this.
            os.makedirs("/run/sshd", mode=0o755, exist_ok=True)
        log = self._folder / "sshd.log"
        log.write_text("")
        sshd = shutil.which("sshd", path=_PATH)
        with serving([sshd, "-D", "-f", self._folder / "sshd_config", "-E", log]) as process:
            wait_until(lambda: "listening" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            self.pid = process.pid
            yield self
