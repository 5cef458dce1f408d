import os

import pytest

from fieldterm.agent.repo.deadline import Deadline
from fieldterm.agent.search.model import Skipped
from fieldterm.agent.search.scan import Limits
from fieldterm.agent.search.text import TextQuery, search_text
from fieldterm.errors import FieldtermError


@pytest.fixture
def files(tmp_path):
    (folder := tmp_path / "doc" / "files").mkdir(parents=True)
    return folder


def search(files, text, scope="document", deadline=None, limits=None, **options):
    query = TextQuery(scope, text, **options)
    return search_text(files.parent, query, deadline or Deadline(60), limits=limits or Limits())


def places(result):
    return [(match.path, match.line, match.column) for match in result.matches]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_gives_the_same_matches_however_it_was_saved(files, encoding, line_end):
    (files / "a.txt").write_bytes(f"Marée{line_end}à la MARÉE.*{line_end}".encode(encoding))
    result = search(files, "marée", ignore_case=True)
    assert places(result) == [("files/a.txt", 1, 1), ("files/a.txt", 2, 6)]
    assert result.matches[1].text == "à la MARÉE.*" and result.is_complete
    assert places(search(files, ".*")) == [("files/a.txt", 2, 11)]
    assert not search(files, "marée").matches


def test_links_chats_and_a_projects_own_files_are_not_read(files, tmp_path):
    (tmp_path / "outside").mkdir()
    (files.parent / "chats").mkdir()
    for path in ("outside/a", "doc/chats/a", "doc/keys.txt", "doc/files/.env", "doc/AGENTS.md"):
        (tmp_path / path).write_text("tide")
    (files / "link").symlink_to(tmp_path / "outside/a")
    (files.parent / "guides").symlink_to(tmp_path / "outside")
    os.mkfifo(files / "pipe")
    assert places(search(files, "tide")) == [("AGENTS.md", 1, 1)]


def test_skipped_files_are_counted_by_reason(files, monkeypatch):
    contents = {"big": b"tide" * 99, "nul": b"tide\0", "latin": b"tide\xe9", "grows": b"tide!"}
    for name, data in {**contents, "locked": b"tide", "plain": b"tide"}.items():
        (files / name).write_bytes(data)
    real_open, real_read = os.open, os.read

    def open_unless_locked(name, *arguments, **options):  # Modes do not stop root.
        if name == "locked":
            raise PermissionError
        return real_open(name, *arguments, **options)

    def read_while_writing(handle, size):
        if os.path.samestat(os.fstat(handle), (files / "grows").stat()):
            (files / "grows").write_text("tide and more")
        return real_read(handle, size)

    monkeypatch.setattr(os, "open", open_unless_locked)
    monkeypatch.setattr(os, "read", read_while_writing)
    result = search(files, "tide", limits=Limits(file_bytes=100))
    assert places(result) == [("files/plain", 1, 1)] and not result.is_complete
    assert result.skipped == Skipped(too_big=1, not_text=2, unreadable=1, changed=1)


def test_each_limit_is_named(files):
    (files / "deep").mkdir()
    for name in ("a", "b", "deep/c"):
        (files / name).write_text("tide\n")
    cancelled = Deadline(60)
    cancelled.cancel()
    assert search(files, "tide", limit=3).is_complete
    for reason, options, count in [
        ("matches", {"limit": 2}, 2),
        ("reply size", {"limits": Limits(reply_chars=15)}, 1),
        ("entries", {"limits": Limits(entries=4)}, 2),
        ("depth", {"limits": Limits(depth=1)}, 2),
        ("bytes", {"limits": Limits(total_bytes=7)}, 1),
        ("time", {"deadline": Deadline(0)}, 0),
        ("cancellation", {"deadline": cancelled}, 0),
    ]:
        result = search(files, "tide", **options)
        assert (result.stopped_by, len(result.matches)) == (reason, count)
        assert not result.is_complete


def test_filters_and_the_shipped_scopes(files):
    (files / "sub").mkdir()
    for name in ("a.py", "sub/b.PY", "sub/c.md"):
        (files / name).write_text("tide")
    found = search(files, "tide", path_prefix="files/su", extensions=[".py"])
    assert places(found) == [("files/sub/b.PY", 1, 1)]
    assert places(search(files, "# Architecture", "manual")) == [("architecture.md", 1, 1)]
    assert search(files, "class Scan:", "library").matches[0].path == "agent/search/scan.py"
    assert not search(files, "e", "library", path_prefix="evals").matches


@pytest.mark.parametrize(
    ("text", "options"),
    [("", {}), ("a\nb", {}), ("a" * 257, {}), ("a", {"limit": 501}), ("a", {"path_prefix": "../"})],
)
def test_bad_queries_are_refused(files, text, options):
    with pytest.raises(FieldtermError):
        search(files, text, **options)
