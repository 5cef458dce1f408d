import gc
import os
import shutil
import signal
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from pytest_textual_snapshot import SVGImageExtension

from fieldterm.folders import cache_folder
from fieldterm.locks import try_lock
from tests.requirements import require, require_shared

ROOT = Path(__file__).parent.parent
# Everything else is removed, so that no test can reach a real home folder or a provider's key.
KEPT_VARIABLES = (
    "PATH",
    "CI",
    "TMPDIR",
    "PYTHONDONTWRITEBYTECODE",
    "PYTEST_CURRENT_TEST",
    "TEXTUAL_SNAPSHOT_TEMPDIR",
    "TIKTOKEN_CACHE_DIR",  # litellm sets this once. Without it, tiktoken downloads its tables.
)

gc.set_threshold(20_000)  # As the `fieldterm` command does.
# A shell's background job ignores SIGINT, and so would the processes that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
SVGImageExtension.dirname = classmethod(
    lambda cls, *, test_location: str(ROOT / "snapshots" / test_location.basename)
)
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """A scratch home folder and a bare environment, for every test."""
    folder = tmp_path_factory.mktemp("home")
    for name in set(os.environ) - set(KEPT_VARIABLES):
        monkeypatch.delenv(name)
    bare = {"HOME": folder, "TZ": "UTC", "LANG": "C.UTF-8", "TERM": "xterm-256color"}
    quiet = {"ORT_DISABLE_TELEMETRY": 1, "HF_HUB_DISABLE_TELEMETRY": 1}
    quiet |= {"LITELLM_OFFLINE_MODE": "true", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    quiet |= {"LITELLM_MODE": "PRODUCTION"}
    # The rules for secrets take seconds to compile, so all tests share the result.
    bare["KF_RULE_CACHE_DIR"] = tmp_path_factory.getbasetemp() / "secret-rules"
    for name, value in (bare | quiet).items():
        monkeypatch.setenv(name, str(value))
    time.tzset()
    engines = cache_folder() / "engines"
    yield folder
    kill_engines(engines)


def kill_engines(folder):
    """An engine outlives the app that started it, and would slow down every later test."""
    for path in folder.glob("*.pid"):
        # A running engine keeps its file locked, so a locked file never holds an outdated id.
        with path.open() as file, suppress(ProcessLookupError):
            if not try_lock(file, shared=True) and (pid := file.read()):
                os.kill(int(pid), signal.SIGKILL)


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would go through all the modules and tests again.


@pytest.fixture
def archive(home):
    """The empty archive that commands run in this test would open."""
    from fieldterm.chatlog.store import Archive

    with Archive.open() as opened:
        yield opened


@pytest.fixture
def samples():
    return require_shared("samples")


@pytest.fixture(scope="session")
def real_logs(tmp_path_factory):
    """A home folder of real Claude Code logs. Tests that change it must make a copy."""
    packed = require_shared("real/logs.tar.xz")
    folder = tmp_path_factory.mktemp("real")
    shutil.unpack_archive(packed, folder, filter="data")
    return folder


@pytest.fixture
def model(home, monkeypatch):
    """The real embedding model's folder, which the product is set to use."""
    folder = ROOT / ".models" / "all-MiniLM-L6-v2"
    require(
        (folder / "onnx" / "model_quantized.onnx").is_file(),
        "the embedding model, which .ci/fetch-model downloads",
    )
    monkeypatch.setenv("FIELDTERM_EMBEDDING_MODEL", str(folder))
    return folder


@pytest.fixture
def run(capsys):
    """Run a command in this process: `run("list", "--json").json`."""
    from fieldterm.cli import main
    from tests.support import Outcome

    def run(*arguments):
        capsys.readouterr()
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        return Outcome(code, *capsys.readouterr())

    return run


@pytest.fixture
def document(home, tmp_path):
    """A folder for a document. Its engine, if one was started, is stopped afterwards."""
    from fieldterm.engine.shutdown import stop_engine

    yield (folder := tmp_path / "doc")
    stop_engine(folder)


@pytest.fixture
def provider():
    """A model's server on loopback. No test may send it a call without its result."""
    from tests.agent.provider_server import Provider

    yield (server := Provider())
    server.stop()
    assert not server.unpaired


@pytest.fixture
def whisper(home, monkeypatch):
    """A real speech model's folder, which the product is set to use."""
    from tests.voice.support import WHISPER

    require((WHISPER / "model.bin").is_file(), "a Whisper model, which .ci/build-whisper makes")
    monkeypatch.setenv("FIELDTERM_VOICE_MODEL", str(WHISPER))
    return WHISPER


@pytest.fixture
def microphone(home, monkeypatch):
    from tests.engine.helpers import wait_until
    from tests.voice.support import Microphone, needs, serving

    needs("pulseaudio", "pactl", "paplay", "parec")
    (home / ".asoundrc").write_text("pcm.!default { type pulse }\n")
    with tempfile.TemporaryDirectory() as folder:  # Short: a socket's path is limited.
        made = Microphone(folder)
        for name, value in made.variables.items():
            monkeypatch.setenv(name, value)
        with serving(made.command):
            wait_until(made.is_up)
            yield made


@pytest.fixture(autouse=True)
def questions_are_read_at_once(monkeypatch):
    """Tests answer faster than a person can. `test_approvals.py` puts the wait back."""
    from fieldterm.agent import decisions

    monkeypatch.setattr(decisions, "READING_SECONDS", 0)


def pytest_addoption(parser):
    parser.addoption(
        "--add-to-public-surface",
        action="store_true",
        help="record today's commands, keys and names as released (see test_public_surface.py)",
    )


@pytest.fixture
def claims_model(home, monkeypatch):
    """The real entailment model's folder, which the product is set to use."""
    folder = ROOT / ".models" / "nli-MiniLM2-L6-H768"
    require(
        (folder / "model.safetensors").is_file(),
        "the entailment model, which .ci/fetch-claims-model downloads",
    )
    monkeypatch.setenv("FIELDTERM_CLAIMS_MODEL", str(folder))
    return folder


@pytest.fixture(scope="session")
def postgres_server():
    """A PostgreSQL server on a private socket, which the tests of one process share."""
    from tests.postgres import Server

    with Server() as server:
        yield server


@pytest.fixture
def team_database(postgres_server):
    """A team's database that has the schema, and no members or chats."""
    with postgres_server.database() as database:
        yield database
