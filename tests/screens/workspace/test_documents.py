"""The workspace starts in the current folder, and opens, imports and exports documents."""

import os
import sys

import pytest

from fieldterm.engine.protocol import Workspace
from fieldterm.engine.shutdown import stop_engine
from fieldterm.notebook import catalog
from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.locations import default_document
from fieldterm.screens.workspace.documents import header_subject
from tests.screens.driver import run_app, wait_for_text


@pytest.fixture
def project(home, monkeypatch):
    """A folder whose .venv leaves a mark in the home folder when its Python is run."""
    folder = home / "shop"
    python = folder / ".venv" / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\ntouch "$HOME/ran"\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    (folder / ".venv" / "pyvenv.cfg").touch()
    (folder / "job.py").write_text("# %% Load\nimport os\nsorted(os.listdir())\n")
    monkeypatch.chdir(folder)
    yield folder
    stop_engine(catalog.document_path_for(folder))
    stop_engine(default_document())


async def test_a_new_workspace_starts_here_and_offers_the_venv(archive, project, home):
    async with run_app(archive, demo=False) as app:
        await app.press("W")
        await wait_for_text(app, "Run boxes in this folder's .venv?")
        assert "workspace  ~/shop" in app.text
        await app.press("enter")  # The refusal is selected at first.
        assert not app.screen.workspace.python

    async with run_app(archive, demo=False) as app:
        await app.press("W")
        await wait_for_text(app, "No boxes yet")
        await app.settle()
        assert ".venv?" not in app.text
        await app.press("<", "enter")
        assert "Imported 1 box, and ran nothing" in app.messages
        await app.press("P")
        await app.type(".venv", "enter")
        assert app.screen.workspace.python == str(project / ".venv")
        assert not (home / "ran").exists()
        await app.press("r")
        await wait_for_text(app, "['.venv', 'job.py']")
        assert (home / "ran").exists()

        before = (project / "job.py").read_text()
        await app.press(">")
        await app.type("job.py", "enter")
        assert "job.py exists. Replace it?" in app.text
        await app.press("enter", ">")
        await app.type("out.py", "enter")
        assert "Exported 1 box to ~/shop/out.py" in app.messages
        assert (project / "out.py").read_text() == (project / "job.py").read_text() == before
        assert sorted(os.listdir(project)) == [".venv", "job.py", "out.py"]


async def test_the_default_document_is_still_found_and_leads_to_this_folder(archive, project):
    Document(default_document()).new_box("test", "Older work", "", [])
    async with run_app(archive, demo=False) as app:
        await app.press("W")
        await wait_for_text(app, "Older work")
        await app.until(lambda: "O opens a workspace whose boxes run in ~/shop" in app.messages)
        assert "main in " in app.text and "documents/main" in app.text

        await app.press("F")
        await app.type("~/shop", "enter")
        await wait_for_text(app, "this folder's .venv?")
        await app.type("y", "enter")
        assert app.screen.workspace.python == str(project / ".venv")
        assert "main in ~/shop" in app.text

        await app.press("O")
        assert "A new workspace in this folder" in app.text
        await app.pilot.press("enter")
        await app.until(lambda: app.app.services.next_document)
    own = catalog.document_path_for(project)
    assert app.app.services.next_document == catalog.starting_document(False) == own
    assert default_document() in catalog.known_documents()


def test_a_long_folder_is_shortened_from_its_start():
    workspace = Workspace("/data/doc", "", [], 1, cwd="/srv/clients/north/shop")
    assert header_subject("shop", workspace, 40) == "/srv/clients/north/shop"
    assert header_subject("shop", workspace, 14) == "…/north/shop"
    assert header_subject("doc", workspace, 14) == "doc in …/shop"
