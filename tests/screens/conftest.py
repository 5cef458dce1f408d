import pytest

from fieldterm.demo import install_demo
from fieldterm.engine.shutdown import stop_engine
from tests.engine.helpers import BoxDriver


@pytest.fixture(autouse=True)
def outside_any_checkout(tmp_path_factory, monkeypatch):
    """The app would otherwise open this project's own repository to its agent."""
    monkeypatch.chdir(tmp_path_factory.mktemp("start"))


@pytest.fixture
def demo(archive):
    install_demo(archive)
    yield archive
    if (document := archive.folder / "document").exists():
        stop_engine(document.resolve())


@pytest.fixture
def boxes(document):
    return BoxDriver(document, "a script")
