import os
import subprocess

import pytest

from fieldterm.agent.repo import search
from fieldterm.agent.repo.ripgrep import Hit
from fieldterm.agent.tools import repo_files
from fieldterm.errors import FieldtermError
from tests.requirements import require_programs


@pytest.fixture(params=["ripgrep", "python"])
def searcher(request, monkeypatch):
    if request.param == "ripgrep":
        require_programs("rg")
    else:
        monkeypatch.setattr(search, "find_ripgrep", lambda root: None)
    return request.param


async def found(checkout, query, **options):
    data = await checkout.call("search", query=query, **options)
    assert data["complete"]
    return [match["path"] for match in data["matches"]]


async def test_listing_and_search_ignore_what_git_ignores(checkout, searcher):
    checkout.put(
        ".gitignore", "*.log\r\n/build/\r\n!keep.log\r\ndata/**\n!data/kept\nout/\nbad\\\n"
    )
    checkout.put("src/.gitignore", "!debug.log\n/local\n")
    checkout.put("../.gitignore", "*\n")
    checkout.put(".ignore", "*.py\n")
    files = [
        "a.py", "a.log", "keep.log", "build/x", "src/build/x", "src/debug.log", "src/local",
        "src/deep/local", "data/kept", "data/lost", "data/sub/lost", "out/keep.log", ".hidden/x",
    ]  # fmt: skip
    for path in files:
        checkout.put(path, "needle\n")
    subprocess.run(["git", "init", "-q"], cwd=checkout.root, check=True)
    checkout.put(".git/note", "needle\n")
    command = ["git", "ls-files", "--others", "--exclude-standard"]
    by_git = sorted(subprocess.check_output(command, cwd=checkout.root, text=True).split())
    assert await checkout.call("list") == {"paths": by_git, "complete": True}
    assert await found(checkout, "needle") == [path for path in by_git if path in files]
    assert await found(checkout, "needle", glob="src/**/*.log") == ["src/debug.log"]
    assert await found(checkout, "needle", glob="build/**") == []


async def test_queries(checkout, searcher):
    checkout.put("a.py", "f(x)\r\nCafé = 1\r\n--flag\r\n")
    checkout.put("b/c.txt", "\ufeffcafé\n".encode("utf-16-le"))
    checkout.put("b/latin.txt", b"f(x) \xe9\n")
    checkout.put("binary", b"f(x)\n\0")
    assert (await checkout.call("search", query="f(x)"))["matches"] == [
        {"path": "a.py", "line": 1, "text": "f(x)"},
        {"path": "b/latin.txt", "line": 1, "text": "f(x) \ufffd"},
    ]
    assert await found(checkout, "--flag") == ["a.py"]
    assert await found(checkout, "CAFÉ", ignore_case=True) == ["a.py", "b/c.txt"]
    assert await found(checkout, r"^C\w+ = \d$", regex=True) == ["a.py"]
    assert await found(checkout, r"(?<=--)flag", regex=True) == ["a.py"]
    assert await found(checkout, "café") == ["b/c.txt"]
    for optional_start in ("Cafx?é", "Cafx*é", "Cafx{0}é", "absent|Café", r"\bCaf"):
        assert await found(checkout, optional_start, regex=True) == ["a.py"]
    assert await found(checkout, "f(x)", glob="b") == ["b/latin.txt"]
    assert "**/*.txt" in (await checkout.call("search", query="f", glob="*.txt"))["notice"]
    for arguments, reason in [
        ({"query": "(", "regex": True}, "not a regular expression"),
        ({"query": "a\nb"}, "one line"),
        ({"query": "a", "limit": 301}, "maximum of 300"),
        ({"query": "a", "glob": "../**"}, "refused"),
    ]:
        with pytest.raises(FieldtermError, match=reason):
            await checkout.call("search", **arguments)


async def test_links_and_unreadable_paths_are_left_out(checkout, searcher):
    checkout.put("../outside/a.txt", "needle\n")
    checkout.put("src/a.txt", "needle\n")
    checkout.put("closed.txt", "needle\n")
    (checkout.root / "src/folder").symlink_to(checkout.root.with_name("outside"))
    (checkout.root / "src/file").symlink_to(checkout.root / "closed.txt")
    os.mkfifo(checkout.root / "src/pipe")
    checkout.allow(read=("src/**",))
    assert (await checkout.call("list"))["paths"] == ["src/a.txt"]
    assert await found(checkout, "needle") == ["src/a.txt"]
    assert await found(checkout, "needle", glob="src/folder/**") == []


async def test_a_result_says_when_it_stopped_early(checkout, searcher, monkeypatch):
    checkout.put("a", "x " * 500 + "needle" + " y" * 500 + "\nneedle\nneedle\n")
    data = await checkout.call("search", query="needle", limit=2)
    assert (len(data["matches"]), data["complete"]) == (2, False)
    excerpt = data["matches"][0]["text"]
    assert "needle" in excerpt
    assert len(excerpt) == 302
    assert (await checkout.call("search", query="needle", limit=3))["complete"]
    monkeypatch.setattr(repo_files, "_SEARCH_SECONDS", 0)
    assert "Stopped after" in (await checkout.call("search", query="needle"))["notice"]
    assert not (await checkout.call("list"))["complete"]


async def test_a_pattern_that_backtracks_without_end_meets_the_deadline(checkout, monkeypatch):
    monkeypatch.setattr(repo_files, "_SEARCH_SECONDS", 0.2)
    checkout.put("a", "a" * 200 + "!\n")
    assert not (await checkout.call("search", query="(?=a)(a|aa)+$", regex=True))["complete"]


async def test_a_cut_listing_has_the_files_nearest_to_the_root(checkout):
    for number in range(500):
        checkout.put(f"a/{number}")
    checkout.put("z")
    data = await checkout.call("list")
    assert (len(data["paths"]), data["paths"][-1], data["complete"]) == (500, "z", False)
    assert (await checkout.call("list", glob="a/*"))["complete"]


async def test_a_line_that_ripgrep_found_behind_a_swapped_folder_is_dropped(checkout, monkeypatch):
    checkout.put("src/a", "needle ours\n")
    hits = [Hit("src/a", 1, "needle private", 0), Hit("src/a", 1, "needle ours", 0)]
    monkeypatch.setattr(search, "find_ripgrep", lambda root: "rg")
    monkeypatch.setattr(search, "search_with_ripgrep", lambda *_: (hit for hit in hits))
    matches = (await checkout.call("search", query="needle"))["matches"]
    assert [match["text"] for match in matches] == ["needle ours"]


async def test_an_rg_in_the_checkout_is_not_run(checkout, monkeypatch):
    checkout.put("bin/rg", "#!/bin/sh\n: > ran # needle\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{checkout.root}/bin:bin")
    monkeypatch.chdir(checkout.root)
    assert await found(checkout, "needle") == ["bin/rg"]
    assert checkout.names() == ["bin", "bin/rg"]


async def test_the_middle_of_a_private_key_is_neither_read_nor_found(checkout, searcher):
    body = "QUJD" * 16
    kind = "RSA PRIVATE KEY"
    checkout.put("key", f"-----BEGIN {kind}-----\n{body}\n-----END {kind}-----\n{body}\n")
    assert (await checkout.read("key:2-2,4"))["text"] == f"2:[REDACTED]\n4:{body}"
    matches = (await checkout.call("search", query="QUJD"))["matches"]
    assert [match["line"] for match in matches] == [4]
