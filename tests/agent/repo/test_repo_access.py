import os

import pytest

from fieldterm.agent.repo import access
from fieldterm.agent.repo.scope import Scope
from fieldterm.errors import FieldtermError
from fieldterm.folders import config_folder


@pytest.fixture
def outside(tmp_path):
    folder = tmp_path / "outside"
    folder.mkdir()
    (folder / "a.txt").write_text("private\n")
    yield folder
    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [("a.txt", "private\n")]


async def assert_refused_by_every_tool(checkout, path, reason):
    calls = {
        "read": {"path": path},
        "patch": {"path": path, "old": "private", "new": "x"},
        "write": {"path": path, "content": "x", "overwrite": True},
        "edit": {"patch": f"[{path}#0000]\nINS.HEAD:\n+x"},
    }
    for name, arguments in calls.items():
        with pytest.raises(FieldtermError, match=reason):
            await checkout.call(name, **arguments)


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("../outside/a.txt", r"'\.\.'"),
        ("src/../../outside/a.txt", r"'\.\.'"),
        ("{outside}/a.txt", "absolute"),
        ("link.txt", "link.txt is refused: it is a link"),
        ("dangling", "dangling is refused: it is a link"),
        ("src/linked/a.txt", "src/linked is refused: it is a link"),
        ("src/linked/new/b.txt", "src/linked is refused: it is a link"),
        (".git/hooks/pre-commit", r"in \.git"),
        ("./.GIT//config", r"in \.git"),
        (".g\u200cit/config", r"in \.git"),
        ("vendor/lib/.git", r"in \.git"),
        ("a\x1b[2J", "control character"),
        ("pipe", "not a regular file"),
        ("src", "is a folder"),
    ],
)
async def test_a_path_is_refused_with_the_reason(checkout, outside, path, reason):
    checkout.put("src/main.py")
    (checkout.root / "link.txt").symlink_to(outside / "a.txt")
    (checkout.root / "dangling").symlink_to(outside / "new.txt")
    (checkout.root / "src/linked").symlink_to(outside)
    os.mkfifo(checkout.root / "pipe")
    before = checkout.names()
    await assert_refused_by_every_tool(checkout, path.format(outside=outside), reason)
    assert checkout.names() == before


@pytest.mark.parametrize("swapped", ["src", "."])
async def test_a_folder_swapped_for_a_link_between_calls_is_refused(checkout, outside, swapped):
    path = f"{swapped}/a.txt"
    checkout.put(path, "ours\n")
    assert (await checkout.read(path))["text"] == "1:ours"
    folder = checkout.root / swapped
    folder.rename(outside.with_name("moved"))
    folder.symlink_to(outside)
    await assert_refused_by_every_tool(checkout, path, "it is a link")


async def test_a_folder_swapped_during_a_write_does_not_redirect_it(checkout, outside, monkeypatch):
    checkout.put("src/a.txt", "private\n")
    fsync = os.fsync

    def swap_and_sync(handle):
        (checkout.root / "src").rename(checkout.root / "moved")
        (checkout.root / "src").symlink_to(outside)
        fsync(handle)

    monkeypatch.setattr(os, "fsync", swap_and_sync)
    await checkout.call("patch", path="src/a.txt", old="private", new="edited")
    assert (checkout.root / "moved/a.txt").read_text() == "edited\n"


async def test_a_write_does_not_pass_through_a_hard_link(checkout, outside):
    os.link(outside / "a.txt", checkout.root / "a.txt")
    await checkout.call("write", path="a.txt", content="new\n", overwrite=True)
    assert (checkout.root / "a.txt").read_text() == "new\n"


@pytest.mark.parametrize(
    ("glob", "allowed", "refused"),
    [
        ("*.py", "a.py", "src/a.py"),
        ("**/*.py", "a.py", "src/a.pyc"),
        ("src/**", "src/.hidden/a", "src2/a"),
        ("./src/", "src/deep/a", "src2/a"),
        ("*", "a", "src/a"),
        ("{docs,src}/*", "docs/a", "tests/a"),
    ],
)
def test_globs(checkout, glob, allowed, refused):
    checkout.allow(read=(glob,))
    assert access.check_path(checkout.scope, allowed) == allowed
    with pytest.raises(FieldtermError, match="may not be read"):
        access.check_path(checkout.scope, refused)


async def test_nothing_is_writable_by_default_and_an_edit_needs_both_rights(checkout):
    checkout.put("a.txt", "one\n")
    checkout.scope = Scope(str(checkout.root))
    with pytest.raises(FieldtermError, match="may not be written: the scope allows nothing"):
        await checkout.call("write", path="b.txt", content="")
    checkout.allow(read=("docs/**",))
    with pytest.raises(FieldtermError, match="may not be read"):
        await checkout.call("patch", path="a.txt", old="one", new="two")


async def test_our_own_folders_are_closed_when_the_root_contains_them(checkout, monkeypatch):
    monkeypatch.setenv("FIELDTERM_HOME", str(checkout.root / "state"))
    keys = str((config_folder() / "keys.toml").relative_to(checkout.root))
    checkout.put(keys, "private\n")
    await assert_refused_by_every_tool(checkout, keys, "keys and chats")
    assert (await checkout.call("list"))["paths"] == []
    assert (await checkout.call("search", query="private"))["matches"] == []


async def test_what_the_sandbox_profile_denies_is_closed_to_every_tool(checkout):
    checkout.scope = Scope(str(checkout.root), write=("**",))
    checkout.put(".fieldterm/sandbox.toml", '[paths]\ndeny = ["closed"]\n')
    checkout.put("closed/a.txt", "private\n")
    await assert_refused_by_every_tool(checkout, "closed/a.txt", "sandbox")
    assert (await checkout.call("list"))["paths"] == [".fieldterm/sandbox.toml"]
    assert (await checkout.call("search", query="private"))["matches"] == []
