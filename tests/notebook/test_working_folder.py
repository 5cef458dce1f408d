"""A document's working folder, and the document that belongs to a folder."""

import os
from pathlib import Path

import pytest

from fieldterm.engine import protocol as p
from fieldterm.engine.shutdown import stop_engine
from fieldterm.errors import FieldtermError
from fieldterm.evals.document_copy import copy_document
from fieldterm.folders import data_folder
from fieldterm.notebook import catalog
from fieldterm.notebook.documents.document import Document
from fieldterm.notebook.locations import default_document, document_folder
from tests.engine.helpers import BoxDriver
from tests.support import read_file


@pytest.fixture
def project(home, monkeypatch):
    (folder := home / "shop").mkdir()
    (folder / "sales.csv").write_text("7")
    monkeypatch.chdir(folder)
    return folder


def add_box(document):
    Document(document).new_box("test", "A", "", [])


def test_each_folder_has_one_document_kept_in_our_data(project, home):
    (home / "link").symlink_to(project)
    (twin := home / "other" / "shop").mkdir(parents=True)
    document = catalog.document_for(project)
    assert document == catalog.document_for(home / "link") != catalog.document_for(twin)
    assert document.is_relative_to(data_folder())
    assert catalog.document_name(document) == "shop"
    add_box(document)
    assert Document(catalog.document_for(project)).working_folder == project
    assert catalog.known_documents() == [document]
    assert os.listdir(project) == ["sales.csv"]


def test_which_document_the_app_starts_on(project, tmp_path, monkeypatch):
    own = catalog.document_path_for(project)
    assert catalog.starting_document(read_only=False) == own
    assert catalog.starting_document(read_only=True) == default_document()
    assert not own.exists()

    catalog.document_for(project)
    add_box(default_document())
    assert catalog.starting_document(False) == default_document(), "an empty one hides no work"
    add_box(own)
    assert catalog.starting_document(False) == own
    assert document_folder() == default_document(), "commands keep the default document"

    catalog.remember(chosen=default_document())
    assert catalog.starting_document(False) == default_document()
    catalog.remember(chosen=tmp_path / "deleted since")
    assert catalog.starting_document(False) == own
    monkeypatch.setenv("FIELDTERM_DOC", str(tmp_path))
    assert catalog.starting_document(False) == tmp_path


def test_a_deleted_current_folder_gives_the_default_document(project):
    (project / "sales.csv").unlink()
    project.rmdir()
    assert catalog.starting_document(False) == default_document()


def test_damaged_choices_are_replaced_and_newer_ones_are_kept(project):
    catalog.remember(shown=project)
    path = data_folder() / "documents" / "choices.json"
    path.write_text("{")
    catalog.remember(shown=project)
    assert catalog.read_choices().recent == [str(project)]
    for newer in ('{"version": 2}', '{"version": 2, "recent": {}}'):
        path.write_text(newer)
        catalog.remember(shown=project)
        assert path.read_text() == newer


def test_a_working_folder_inside_the_document_moves_with_it(tmp_path):
    (tmp_path / "doc" / "data").mkdir(parents=True)
    document = Document(tmp_path / "doc")
    document.set_cwd("data")
    for bad, message in (("nowhere", "does not exist"), ("../fieldterm.json", "is a file")):
        with pytest.raises(FieldtermError, match=message):
            document.set_cwd(bad)
    (tmp_path / "doc").rename(tmp_path / "moved")
    assert Document(tmp_path / "moved").working_folder == tmp_path / "moved" / "data"


def test_a_task_runs_among_copies_of_the_working_folder(project, tmp_path):
    copy_document(catalog.document_for(project), tmp_path / "copy", with_boxes=True)
    folder = Document(tmp_path / "copy").working_folder
    assert folder.is_relative_to(tmp_path / "copy")
    assert (folder / "sales.csv").read_text() == "7"


def test_boxes_and_stages_run_in_the_folder_and_follow_a_change(project, run, document, tmp_path):
    def box(*arguments):
        return run("box", *arguments, "--doc", document)

    refused = box("new", "Read", "--cwd", "nowhere")
    assert refused.code == 1 and "nowhere does not exist" in refused.err
    assert not document.exists()

    assert box("new", "Read", "--cwd", ".").code == 0
    boxes = BoxDriver(document)
    boxes(p.SetCode("Read", "print(open('sales.csv').read())"))
    assert box("run", "Read").out == "7\n"
    assert box("new", "Read", "--cwd", tmp_path).code == 1
    assert box("cwd", "--json").json == {"cwd": str(project)}

    stage = "build_runner('s').stage(name='a', inputs={'f': Path('sales.csv')})(lambda build: 1)"
    assert boxes.run("Study", f"from pathlib import Path\n{stage}").state == "ok", boxes.text(
        "Study"
    )
    built = run("study", "start", "s.a", "--wait", "--doc", document)
    assert built.code == 0, built.err
    assert os.listdir(project) == ["sales.csv"]

    (gone := tmp_path / "gone").mkdir()
    assert box("cwd", gone).out == f"{gone}\n"
    assert boxes.box("Read").stale == "lost"
    gone.rmdir()
    failed = box("run", "Read")
    assert f"The working folder {gone} is gone" in failed.out + failed.err
    assert box("cwd", "").out == f"{document}\n"


def test_here_imports_runs_and_exports(project, run):
    Path("job.py").write_text("# %% Load\nn = int(open('sales.csv').read())\n# %% Sum\nn * 6\n")
    try:
        imported = run("box", "import", "job.py", "--here", "--json").json
        assert [(box["name"], box["state"]) for box in imported["boxes"]] == [
            ("Load", "idle"),
            ("Sum", "idle"),
        ]
        assert run("box", "--here", "run", "Sum").out == "42\n"
        assert "--here uses that one" in run("box", "list").err
        assert "--force replaces it" in run("box", "export", "job.py", "--here").err
        Path("job.py").chmod(0o755)
        assert run("box", "export", "job.py", "--here", "--force").code == 0
        assert Path("job.py").read_text().endswith("\n\n# %% Sum\nn * 6\n")
        assert Path("job.py").stat().st_mode & 0o777 == 0o755
        assert run("engine", "stop", "--here", "--json").json == {"stopped": True}
    finally:
        stop_engine(catalog.document_path_for(project))


def test_a_chat_of_a_folders_document_has_that_folder_as_its_project(project, run):
    Path("script.json").write_text("[]")
    document = catalog.document_for(project)
    try:
        run("ask", "Hello", "--script", "script.json", "--here")
    finally:
        stop_engine(document)
    assert read_file(document / "chats" / "document.jsonl").chat.info.project == "shop"


async def test_the_agent_is_told_the_folder(project):
    from fieldterm.engine.chats.host import DocumentHost
    from fieldterm.engine.operations import Operations

    operations = Operations(Document(catalog.document_for(project)), print, print, print)
    host = DocumentHost(operations, None, None)
    assert f"run in the folder {project}." in host.environment_prompt("")
