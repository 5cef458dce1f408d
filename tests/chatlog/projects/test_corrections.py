"""Merging and splitting, and the names that must outlast them."""

import json

import pytest

from fieldterm.folders import data_folder
from tests.chatlog.projects.chats import KITE_LOG, SHOP_LOG, CodingChat, add, projects
from tests.released import run_released, unpack_release

SHOP, COPY, KITE = "/home/ann/shop", "/home/bob/copy", "/home/ann/kite"


@pytest.fixture
def chats(home, run):
    logs = {SHOP: SHOP_LOG, COPY: SHOP_LOG, KITE: KITE_LOG}
    made = {folder: CodingChat(folder, log=log) for folder, log in logs.items()}
    add(home, run, *made.values())
    return made


def names_in(run, project):
    return sorted(chat["name"] for chat in run("list", "--project", project, "--json").json)


def requests_in(run, chat):
    nodes = run("tree", chat, "--json").json["nodes"]
    return len([block for node in nodes for block in node["blocks"] if block["kind"] == "user"])


def test_the_list_shows_each_project_with_its_size(run, chats):
    lines = [line[12:] for line in run("projects").out.splitlines()]
    assert lines == ["kite  1 chat in 1 folder", "shop  2 chats in 2 folders"]
    assert f"    {COPY}" in run("projects", "--folders").out.splitlines()
    assert {row["name"] for row in run("stats", "--json").json["projects"]} == {"shop", "kite"}


def test_every_earlier_name_works_after_a_merge(run, chats):
    short = chats[COPY].name.partition("/")[2]
    assert run("lens", "story", "shop").code == 0
    story = run("lens", "read", "series:shop/**@story", "story").out
    assert "now has 3 chats in 3 folders" in run("projects", "merge", "kite", "shop").out

    assert projects(run) == {"kite": sorted(chats)}
    assert len({run("tree", f"{each}/{short}", "--json").json["id"] for each in
                ("copy", "shop", "kite")}) == 1  # fmt: skip
    series = ("copy/*", "shop/*", "kite/*", "project:shop")
    assert [requests_in(run, f"series:{glob}") for glob in series] == [1, 2, 3, 3]
    assert [len(names_in(run, name)) for name in ("copy", "shop", "sh", "KITE")] == [1, 2, 2, 3]
    assert story and run("lens", "read", "series:shop/**@story", "story").out == story


def test_a_split_holds_against_the_evidence_and_can_be_undone(home, run, chats):
    assert "The new project copy" in run("projects", "split", "shop", f"{COPY}/").out
    inside, clone = CodingChat(f"{COPY}/docs", log=SHOP_LOG), CodingChat("/srv/x", log=SHOP_LOG)
    add(home, run, inside, clone)
    found = projects(run)
    assert inside.folder in found["copy"] and COPY not in found["shop"]
    assert chats[COPY].name not in names_in(run, "shop")
    assert run("lens", "story", "shop").code == 0
    assert run("lens", "read", "series:project:shop@story", "story").code == 0

    assert run("projects", "merge", "shop", "copy").code == 0
    assert sorted(projects(run)) == ["kite", "shop"]


@pytest.mark.parametrize("loss", ["deleted", "damaged"])
def test_corrections_and_names_outlast_the_database(run, chats, loss):
    run("projects", "merge", "kite", "shop")
    run("projects", "split", "kite", COPY)
    database = data_folder() / "archive.db"
    if loss == "deleted":
        database.unlink()
    else:
        database.write_bytes(b"damaged" * 10 + database.read_bytes()[70:])
        run("index")
    assert run("index").code == 0
    assert projects(run) == {"kite": [KITE, SHOP], "copy": [COPY]}
    assert requests_in(run, "series:shop/*") == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["merge", "shop", "nothing"], "No project is named 'nothing'"),
        (["merge", "shop", "copy"], "that is one project, shop"),
        (["split", "shop", KITE], f"shop has no folder {KITE}"),
        (["split", "kite", KITE], "nothing to split"),
    ],
)
def test_a_wrong_correction_is_refused(run, chats, arguments, message):
    before = projects(run)
    outcome = run("projects", *arguments)
    assert outcome.code == 1 and message in outcome.err
    assert projects(run) == before


@pytest.mark.parametrize("content", ["{", json.dumps({"version": 2, "chosen": []})])
def test_an_unreadable_file_is_kept_and_indexing_goes_on(home, run, chats, content):
    path = data_folder() / "projects.json"
    good = path.read_text()
    path.write_text(content)
    add(home, run, CodingChat("/srv/third", log=SHOP_LOG))
    assert "cannot be read" in run("projects").err
    assert run("projects", "merge", "shop", "kite").code == 1
    assert path.read_text() == content

    path.write_text(good)
    assert run("index").code == 0
    assert "/srv/third" in projects(run)["shop"]


def test_what_the_release_named_still_resolves(home, run, tmp_path):
    worktree = CodingChat(f"{SHOP}/.worktrees/fix")
    chats = [CodingChat(SHOP, log=SHOP_LOG), CodingChat(COPY, log=SHOP_LOG), worktree]
    paths = [chat.write(home) for chat in chats]
    release = unpack_release(tmp_path)
    script = """
from fieldterm.cli import main
for command in ("index", "lens story copy", "lens story fix", "lens story shop"):
    assert main(command.split()) == 0
"""
    run_released(release, script)
    for path in paths:
        path.unlink()

    assert projects(run) == {"shop": sorted(chat.folder for chat in chats)}
    for chat in chats:
        assert requests_in(run, chat.name) == 1
        assert chat.name in names_in(run, chat.project)
        assert run("lens", "read", f"series:{chat.project}/**@story", "story").out


def test_a_lens_over_a_series_opens_after_a_merge_adds_a_chat_in_its_middle(home, run):
    chats = [CodingChat(SHOP), CodingChat(KITE), CodingChat(SHOP)]
    add(home, run, *chats)
    assert run("lens", "draft", "series:shop/*", "week").code == 0
    assert run("lens", "story", "shop").code == 0
    before = run("read", "series:shop/*#week").out

    run("projects", "merge", "shop", "kite")
    assert before and run("read", "series:shop/*#week").out == before
    assert run("lens", "update", "series:shop/*", "week").code == 0
    assert run("lens", "story", "shop").code == 0
    assert run("lens", "read", chats[1].name, "story").out
