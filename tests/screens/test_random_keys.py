"""Random keys and sizes on every screen. SEEDS=20 and KEYS=40 in the environment run it longer."""

import io
import logging
import os
import random
from unittest.mock import AsyncMock

import pytest
from PIL import Image
from textual import events
from textual.geometry import Size
from textual.keys import key_to_character

from fieldterm.agent.children.model import ChildInfo
from fieldterm.agent.providers.models import Model, Models
from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.sources.own.diffs import diff_between
from fieldterm.chatlog.store.window import ChatWindow
from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from fieldterm.screens.agent.child_screen import ChildScreen
from fieldterm.screens.agent.secret_dialog import SecretDialog
from fieldterm.screens.base_screen import BaseScreen
from fieldterm.screens.dialogs import Prompt
from fieldterm.screens.keys import active_keys, all_bindings
from fieldterm.screens.pictures.viewer import PictureScreen
from fieldterm.screens.reader.long_chat import LongChatScreen
from fieldterm.screens.services.engine import EngineConnection
from fieldterm.screens.workspace.box_tree import BoxTree
from fieldterm.screens.workspace.documentation import DocumentationDialog
from fieldterm.screens.workspace.proposal_dialogs import EditorTurnDialog, ProposalDialog
from fieldterm.screens.workspace.slides import SlidesScreen
from fieldterm.screens.workspace.states import StatesScreen
from tests.agent.provider_server import ModelReply
from tests.engine.helpers import BoxDriver
from tests.git_repositories import GitRepository
from tests.long_chats import long_log, small_chunks  # noqa: F401
from tests.screens.archive.test_team import proxy  # noqa: F401
from tests.screens.driver import LARGE, SMALL, run_app
from tests.studies.helpers import TIDES, copy_ferry_example
from tests.support import make_chat

SEEDS = range(int(os.environ.get("SEEDS", "1")))
KEYS_PER_SCREEN = int(os.environ.get("KEYS", "6"))
_LOG = logging.getLogger(__name__)  # Shown if the test fails.
_LOG.setLevel(logging.INFO)
SIZES = [SMALL, SMALL, LARGE, (110, 30), (109, 9), (38, 40), (20, 6), (3, 2), (1, 1)]
_OPEN = "o t i d e s / r enter"  # By name, since the keys make other chats, some of them empty.
_PROJECTS = "f t i d e s enter escape p"
ROUTES = {
    "ReviewScreen": "f2 escape b g enter",
    "WorkspaceSearchScreen": "f2 escape slash",
    "SourceScreen": "f2 escape slash ctrl+o ctrl+o ctrl+o b o x enter",
    "ManualScreen": "colon m a n u a l enter",
    "BuildsScreen": "f2 escape b",
    "NotesScreen": "f2 escape m enter h i enter at",
    "VariablesScreen": "f2 escape v",
    "AgentChatScreen": "f2 escape A",
    "WorkspaceScreen": "f2",
    "ArchiveScreen": "",
    "ReaderScreen": _OPEN,
    "TimelineScreen": f"{_OPEN} t",
    "TrajectoryScreen": f"{_OPEN} T",
    "CardScreen": f"{_OPEN} i",
    "DiffScreen": f"{_OPEN} equals_sign",
    "RelatedScreen": f"{_OPEN} m",
    "BlockEditor": f"{_OPEN} w",
    "LensViewer": "z enter",
    "ProjectListScreen": _PROJECTS,
    "ProjectScreen": f"{_PROJECTS} enter",
    "FileHistoryScreen": f"{_PROJECTS} enter left enter",
    "BlameScreen": "colon b l a m e enter t i d e enter",
    "WhyScreen": "colon w h y enter m a i n enter",
    "StatsScreen": "s",
    "RecallScreen": "A",
    "HelpScreen": "f1",
    "Picker": "colon",
    "Consent": "slash ctrl+s",
    "Prompt": "o",
    "ModelSetup": "f2 escape A f3",
    "ProgressDialog": "g S enter",
}
"""The keys that lead from the archive to each screen."""
OPENED_DIRECTLY = {
    "SecretDialog": lambda: SecretDialog("TIDE_TOKEN", "To fetch the tides."),
    "DocumentationDialog": lambda: DocumentationDialog(p.Documentation(name="ebb", text="Out.")),
    "EditorTurnDialog": lambda: EditorTurnDialog("Rewriting Tides", "Tides"),
    "ProposalDialog": lambda: ProposalDialog(p.Proposal("b", 1, "2", diff_between("T", "1", "2"))),
    "PictureScreen": lambda: PictureScreen("Tides", plain_picture(), AsyncMock()),
    "SlidesScreen": lambda: SlidesScreen(p.SlidePosition("talk", p.Slide("a", "Ebb"), 0, 1, 0)),
    "ChildScreen": lambda: ChildScreen("", ChildInfo("task-1", "task", "Tides", "done", "none")),
    "LongChatScreen": lambda: LongChatScreen(make_chat(("a", None, ("user", "Hi"))), [], "", None),
    "StatesScreen": lambda: StatesScreen(p.StateTree("hulls", "Hulls", can_fork=True)),
}
"""Screens that keys reach only with a certain terminal, or with text that random keys may spoil."""
TEAM_SCREENS = (
    "ArchiveScreen", "ReaderScreen", "TimelineScreen", "TrajectoryScreen", "CardScreen",
    "DiffScreen", "RelatedScreen", "BlockEditor", "ProjectListScreen", "ProjectScreen",
    "FileHistoryScreen", "BlameScreen", "WhyScreen", "StatsScreen", "RecallScreen", "LensViewer",
)  # fmt: skip
"""Screens that also show a team's archive. Unless SEEDS is set, only the first two are tried."""
BASES_OF_OTHERS = {"Picker", "ReaderScreen"}
"""Screens that are opened themselves, and also have subclasses."""


def plain_picture():
    file = io.BytesIO()
    Image.new("RGB", (40, 30), "teal").save(file, "PNG")
    return file.getvalue()


@pytest.fixture
def sandboxed(monkeypatch, tmp_path, provider):
    """No key can start a program, a microphone or a download, or reach any other server."""

    def refuse(*arguments, **options):
        raise FieldtermError("Not in this test.")

    async def call(link, request, call=EngineConnection.call):
        if isinstance(request, p.TryModel | p.SetPython):
            refuse()
        return await call(link, request)

    models = Models(Model("openai/any", provider.base("openai")))
    provider.otherwise = lambda body: ModelReply("So it is.")
    GitRepository(tmp_path / "clone").commit({"tide": "High at noon.\nLow at six.\n"})
    monkeypatch.chdir(tmp_path / "clone")
    monkeypatch.setattr(EngineConnection, "call", call)
    for name, stand_in in {
        "external_programs.run_in_terminal": refuse,
        "chat.chat_screen.run_in_terminal": refuse,
        "services.semantic_search.SemanticSearch._start": refuse,
        "dictation.DictationController.press_talk_key": lambda self: None,
        "navigator.Navigator.quit": lambda self, toggle_demo=False: None,
        "agent.screen.choose_models": lambda settings: models,
        "agent.jobs.choose_models": lambda settings: models,
        "workspace.model_screen.choose_models": lambda settings: models,
    }.items():
        monkeypatch.setattr(f"fieldterm.screens.{name}", stand_in)


@pytest.fixture
def document_with_builds(document):
    """A document with stages, and a review that waits."""
    boxes = BoxDriver(document)
    (document / "readings.txt").write_text("1 2 3")
    boxes.run("Tides", TIDES)
    boxes.run("Fares", copy_ferry_example(document))
    (rule := document / "fares.py").write_text(rule.read_text().replace("200 *", "150 *"))
    boxes(p.ReplayRule("fares"))
    return str(document)


class RandomUser:
    def __init__(self, driver, seed):
        self.driver, self.app, self.random = driver, driver.app, random.Random(seed)
        self.every_key = sorted({k for b in all_bindings().values() for k in b.key.split(",")})
        self.reached = {type(self.app.screen).__name__}
        self.app.screen_change_signal.subscribe(
            self.app, lambda screen: self.reached.add(type(screen).__name__), immediate=True
        )

    async def send(self, *keys):
        """In one burst, without waiting for the work that they start."""
        _LOG.info("%s %s", type(self.app.screen).__name__, keys)
        for key in keys:
            self.app.post_message(events.Key(key, key_to_character(key)))
        await self.catch_up()

    async def catch_up(self):
        await self.driver.pilot.pause(0)
        assert self.app.is_running and not self.app._exit

    async def follow(self, route, screen_name):
        for key in route.split():
            await self.driver.settle()
            await self.send(key)
        await self.driver.until(lambda: screen_name in self.reached)

    async def resize(self, size):
        _LOG.info("resize %s", size)
        self.app._driver._size = size = Size(*size)
        self.app.post_message(events.Resize(size, size))
        await self.catch_up()

    async def play(self):
        for _ in range(KEYS_PER_SCREEN):
            if self.random.random() < 0.1:
                await self.resize(self.random.choice(SIZES))
            live = [b.key for keys in active_keys(self.app.screen).values() for _, b in keys]
            keys = self.random.choice([live or self.every_key] * 3 + [self.every_key])
            burst = self.random.choices(keys, k=self.random.choice([1, 1, 1, 3]))
            if len(burst) > 1 or isinstance(self.app.screen, Prompt):
                burst = [key for key in burst if key != "slash"]  # Paths stay in the test's folder.
            await self.send(*burst)

    async def return_to_archive(self):
        """Escape, or the key that closes the workspace, leads from any screen to the archive."""
        await self.resize(SMALL)
        for _ in range(200):
            is_on_archive = len(self.app.screen_stack) == 1
            if is_on_archive and "archive.clear" not in active_keys(self.app.screen):
                await self.driver.settle()
                if len(self.app.screen_stack) == 1:
                    return
            at_the_boxes = isinstance(self.app.focused, BoxTree)
            await self.send("f2" if at_the_boxes else "escape")
        pytest.fail(f"No way out of {self.app.screen_stack}")


def screen_classes(base=BaseScreen):
    """Return the names of the screen classes that have no subclass."""
    subclasses = base.__subclasses__()
    if not subclasses:
        return {base.__name__}
    return set().union(*map(screen_classes, subclasses))


@pytest.mark.parametrize("seed", SEEDS)
async def test_random_keys_and_sizes_raise_nothing(demo, document_with_builds, sandboxed, seed):
    model = "openai/any" if seed % 2 else ""
    async with run_app(
        demo, demo=False, document=document_with_builds, clipboard="file", model=model
    ) as app:
        user = RandomUser(app, seed)
        for name, route in ROUTES.items():
            await user.return_to_archive()
            await user.follow(route, name)
            await user.play()
        for make_screen in OPENED_DIRECTLY.values():
            await user.return_to_archive()
            await user.app.push_screen(make_screen())
            await user.play()
        await user.return_to_archive()
    assert user.reached == screen_classes() | BASES_OF_OTHERS == {*ROUTES, *OPENED_DIRECTLY}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.usefixtures("small_chunks", "sandboxed")
async def test_random_keys_in_a_window_of_a_long_chat_raise_nothing(archive, home, seed):
    log, _ = long_log(60)
    log.write(home)
    index(archive, quick=True)
    async with run_app(archive) as app:
        user = RandomUser(app, seed)
        for _ in range(3):  # Some keys load the whole chat, or leave it.
            await user.app.navigator.open_chat(log.name, None)
            await app.settle()
            assert isinstance(app.screen.chat, ChatWindow)
            await user.play()
            await user.return_to_archive()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.usefixtures("proxy", "sandboxed")
async def test_random_keys_in_a_teams_archive_raise_nothing(archive, document, seed):
    async with run_app(archive, demo=False, document=str(document), clipboard="file") as app:
        user = RandomUser(app, seed)
        names = TEAM_SCREENS if "SEEDS" in os.environ else TEAM_SCREENS[:2]
        for name in names:
            await user.return_to_archive()
            if not user.app.services.shown_team:
                await user.send("t")
            await app.until(lambda: user.app.services.shown_team)
            await user.follow(ROUTES[name], name)
            await user.play()
        await user.return_to_archive()
