import asyncio
import threading

import pytest

from fieldterm.agent.provenance import mark_box
from fieldterm.agent.search import finder
from fieldterm.agent.search.folders import Root
from fieldterm.agent.search.model import Exchange
from fieldterm.agent.search.tools import SearchTools
from fieldterm.agent.tools.definition import ToolContext
from fieldterm.engine import protocol as p
from fieldterm.errors import FieldtermError
from fieldterm.notebook.catalog import default_document
from tests.agent.helpers import KEY, eventually
from tests.agent.provider_server import ModelReply


@pytest.fixture(autouse=True)
def small_library(monkeypatch):
    """Parsing all of the source would take seconds."""
    root = finder.SHIPPED_ROOTS["library"]
    monkeypatch.setitem(finder.SHIPPED_ROOTS, "library", Root(root.folder, "locks.py".__eq__))


@pytest.fixture
def call(harness):
    """Calls a tool, and returns its result and whether that counts as text from the archive."""
    tools = SearchTools(finder.Finder(harness.folder), lambda: None).tools()

    async def call(name, **arguments):
        (tool,) = (tool for tool in tools if tool.name == name)
        context = ToolContext(folder=harness.folder, caller="test", client_secrets=[KEY])
        result = await tool.run(context, **tool.parse_arguments(arguments))
        return result.data, context.from_archive

    return call


async def test_the_tools_are_offered_only_on_demand(harness, provider):
    await harness.do(p.NewBox("Tides", "x = 1\nhigh = 'noon'"))
    provider.will("Hello.")
    await harness.say("Hello")
    assert not [name for name in provider.tools if name.startswith(("search_text", "search_sym"))]
    await harness.call("describe_tools", names=["search_text"])
    result = await harness.call("search_text", scope="document", query="noon", extensions=["py"])
    hit = {"path": "boxes/tides.py", "line": 2, "column": 9, "text": "high = 'noon'"}
    assert result["matches"] == [hit] and result["complete"]


async def test_history_holds_deleted_code_and_keeps_its_mark(harness, call):
    box = await harness.do(p.NewBox("Tides", "old = 'ebb'"))
    await harness.do(p.SetCode("Tides", "new = 'flood'"))
    assert not (await call("search_text", scope="document", query="ebb"))[0]["matches"]
    assert not (await call("search_text", scope="document", query="flood"))[1]
    mark_box(harness.folder, box.id)
    assert (await call("search_text", scope="document", query="flood"))[1]
    assert (await call("search_symbols", query="new"))[1]
    assert (await call("search_meaning", query="flood", box="Tides"))[1]
    await harness.do(p.DeleteBox("Tides"))
    data, from_archive = await call("search_text", scope="history", query="ebb")
    assert [match["path"] for match in data["matches"]] == ["boxes/tides.py@1"] and from_archive


async def test_another_documents_text_needs_consent_and_secrets_are_redacted(call):
    (guides := default_document() / "guides").mkdir(parents=True)
    (guides / "keys.md").write_text(f"The harbour key is {KEY}")
    for name, arguments in {
        "search_text": {"scope": "documents"},
        "search_meaning": {"document": "main"},
    }.items():
        data, from_archive = await call(name, query="harbour", **arguments)
        assert "guides/keys.md" in str(data) and KEY not in str(data) and from_archive
    with pytest.raises(FieldtermError, match="no document '/etc'"):
        await call("search_meaning", query="a", document="/etc")
    with pytest.raises(FieldtermError, match="no box 'Gone'"):
        await call("search_meaning", query="a", box="Gone")


async def test_symbols_rank_exact_names_first_and_name_changed_files(harness, call):
    await harness.do(p.NewBox("Locks", 'def file_lock_age(path):\n    "How old."'))
    data, _ = await call("search_symbols", query="file_lock")
    exact, ours, *_ = data["symbols"]
    assert (exact["corpus"], exact["name"], exact["kind"]) == ("library", "file_lock", "function")
    assert (ours["signature"], ours["docstring"]) == ("def file_lock_age(path)", "How old.")
    assert ours["body"].startswith("def file_lock_age") and "changed_and_reindexed" not in data
    await harness.do(p.SetCode("Locks", "def lock_age(): pass"))
    data, _ = await call("search_symbols", query="lockAge")
    assert data["symbols"][0]["name"] == "lock_age"
    assert data["changed_and_reindexed"] == ["boxes/locks.py"]


async def test_examples_are_grouped_by_kit_and_their_files_can_be_read(call):
    data, _ = await call("search_examples", query="draw a fragment shader", limit=0)
    (example,) = data["examples"]
    assert example["kit"] == "shader" and example["boxes"] and len(example["manual_pages"]) == 4
    page, _ = await call("read_reference", corpus="examples", path=example["files"][0])
    assert page["text"] and page["end"] == min(200, page["total_lines"])
    with pytest.raises(FieldtermError, match="No example matches"):
        await call("search_examples", query="zzyzx")
    with pytest.raises(FieldtermError, match="no text file"):
        await call("read_reference", corpus="manual", path="../pyproject.toml")


async def test_an_answer_from_the_manual_streams_and_can_be_stopped(harness, provider):
    found = await harness.do(
        p.SearchWorkspace("job", "import a Jupyter notebook", "meaning", "manual")
    )
    assert "documents.md" in [match.path for match in found.matches[:3]]
    request = p.AskManual("job", "How?", harness.models, found.matches, [Exchange("Can I?", "Yes")])
    provider.will("Press `<` [1].")
    assert await harness.do(request) == "Press `<` [1]."
    assert f"[1] {found.matches[0].title}" in provider.sent and "Can I?" in provider.sent

    provider.will(ModelReply("Press", wait=(release := threading.Event())))
    asking = asyncio.create_task(harness.do(request))
    await eventually(lambda: harness.progress[-1] == p.Progress("job", "Press"))
    await harness.do(p.CancelJob("job"))
    with pytest.raises(p.EngineError, match="Stopped"):
        await asking
    release.set()


async def test_the_engine_embeds_what_a_search_left_undone(harness, model, monkeypatch):
    monkeypatch.setattr(finder, "_EMBEDDING_SECONDS", 0)
    await harness.do(p.NewBox("Sea", "# The water rises twice a day, with the moon."))
    request = p.SearchWorkspace("job", "ocean tides", "meaning")
    found = await harness.do(request)
    assert not found.matches and found.notice.startswith("0% is indexed")
    await eventually(lambda: len(harness.chats._search._finder._vectors._vectors) == 2)
    assert [match.title for match in (await harness.do(request)).matches] == ["Sea"]
