"""Reading a repository runs nothing that it configures, and odd ones get a clear message."""

import pytest

from fieldterm.chatlog.attribution.git import FileChange, Repository
from tests.chatlog.attribution.history import BASE, HEIGHT
from tests.git_repositories import GitRepository

FILE = "src/tides.py"
PROGRAM_SETTINGS = (
    "core.pager", "pager.blame", "pager.diff-tree", "core.fsmonitor", "diff.external",
    "diff.marked.command", "diff.marked.textconv", "filter.marked.clean", "filter.marked.smudge",
    "gpg.program", "core.sshCommand", "core.askPass", "core.alternateRefsCommand",
)  # fmt: skip


@pytest.fixture
def marker(tmp_path):
    """A script that leaves a file named `ran` beside it."""
    script = tmp_path / "marker"
    script.write_text(f"#!/bin/sh\ntouch '{tmp_path}/ran'\n")
    script.chmod(0o755)
    return script


def clone_of(repo, folder, *options):
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", *options, repo.folder.as_uri(), str(folder))
    return GitRepository(folder)


def test_no_program_of_the_repository_runs(repo, run, marker):
    attributes = "* diff=marked filter=marked\n*.txt filter=served\n"
    repo.commit({FILE: BASE + HEIGHT, "notes.txt": "High.\n", ".gitattributes": attributes})
    repo.write({FILE: HEIGHT, "notes.txt": "Low.\n"})
    for hook in ("post-index-change", "reference-transaction", "pre-auto-gc"):
        (repo.folder / ".git/hooks" / hook).symlink_to(marker)
    for setting in (*PROGRAM_SETTINGS, "filter.served.process"):
        repo.git("config", setting, str(marker))
    repo.git("config", "log.showSignature", "true")
    repo.git("config", "blame.ignoreRevsFile", "missing")

    for arguments in (
        ["why", "HEAD"],
        ["blame", FILE],
        ["blame", "notes.txt"],
        ["blame", FILE, "--rev", "HEAD"],
    ):
        assert run(*arguments, "--repo", repo.folder).code == 0
    assert not marker.with_name("ran").exists()
    repo.git("diff", check=False)
    assert marker.with_name("ran").exists()


def test_a_partial_clone_fetches_nothing(repo, run, marker, tmp_path):
    repo.commit({FILE: BASE + HEIGHT})
    clone = clone_of(repo, tmp_path / "partial", "--filter=blob:none")
    clone.git("config", "remote.origin.uploadpack", str(marker))
    clone.git("config", "protocol.file.allow", "always")
    for arguments in (["why", "HEAD"], ["blame", FILE]):
        outcome = run(*arguments, "--repo", clone.folder)
        assert outcome.code == 1
        assert "partial clone" in outcome.err
    assert not marker.with_name("ran").exists()
    clone.git("show", check=False)
    assert marker.with_name("ran").exists()


def test_a_shallow_clone_says_what_it_lacks(repo, run, tmp_path):
    repo.commit({FILE: BASE + HEIGHT})
    clone = clone_of(repo, tmp_path / "shallow", "--depth=1")
    for revision in ("HEAD", repo.first):
        outcome = run("why", revision, "--repo", clone.folder)
        assert outcome.code == 1
        assert "shallow clone" in outcome.err
    assert len(run("blame", FILE, "--repo", clone.folder, "--json").json) == 4


def test_a_bare_repository_and_one_with_no_commit_can_be_read(repo, run, tmp_path):
    repo.git("clone", "--bare", ".", str(tmp_path / "bare"))
    (line,) = run("blame", FILE, "--repo", tmp_path / "bare", "--json").json
    assert line["commit"] == repo.first
    empty = GitRepository(tmp_path / "empty")
    empty.write({"new.py": BASE})
    (line,) = run("blame", empty.folder / "new.py", "--json").json
    assert line["commit"] is None


def test_a_name_that_starts_with_a_dash_is_not_an_option(repo, run, tmp_path):
    repo.commit({"--help": BASE})
    written = tmp_path / "written"
    assert run("blame", "--repo", repo.folder, "--json", "--", "--help").json[0]["line"] == 1
    for arguments in (["why", "--", f"--output={written}"], ["blame", "--rev=--all", FILE]):
        outcome = run(arguments[0], "--repo", repo.folder, *arguments[1:])
        assert "has no commit '--" in outcome.err
    assert not written.exists()


def test_a_revision_may_be_any_that_git_knows(repo):
    commit = repo.commit({}, message="Mend the rollover")
    repo.git("tag", "--annotate", "--message=First", "v1")
    for revision in ("v1", "main", commit[:7], "HEAD^{/rollover}", ":/the rollover"):
        assert Repository.open(repo.folder).commit(revision).hash == commit


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["why", "nothing"], "has no commit 'nothing'"),
        (["why", "HEAD:src"], "has no commit"),
        (["why", "HEAD\nHEAD"], "has no commit"),
        (["why", "@{upstream}"], "has no commit"),
        (["blame", "chart.png"], "binary file"),
        (["blame", "chart.png", "--rev", "HEAD"], "binary file"),
        (["blame", "src"], "no file src"),
        (["blame", "*.png"], "no file *.png"),
        (["blame", "chart.png", "--rev", "HEAD~1"], "no file chart.png in HEAD~1"),
        (["blame", "../marker"], "outside the repository"),
        (["blame", FILE, "-L", "5,9"], "has no line 5: it has 1 line"),
    ],
)
def test_bad_input_is_refused_with_its_cause(repo, run, arguments, message):
    repo.commit({"chart.png": b"\x89PNG\0\1"})
    outcome = run(*arguments, "--repo", repo.folder)
    assert (outcome.code, outcome.out) == (1, "")
    assert message in outcome.err


def test_a_missing_repository_or_git_is_named(repo, run, home, monkeypatch):
    assert "not in a git repository" in run("why", "HEAD", "--repo", home).err
    assert "no folder" in run("why", "HEAD", "--repo", home / "gone").err
    monkeypatch.setenv("PATH", str(home))
    assert "needs git" in run("why", "HEAD", "--repo", repo.folder).err


def test_odd_paths_and_lines_that_look_like_a_diff_are_parsed(repo):
    lines = ["++ b/other", "-- a/other", "diff --git a/x b/x", "@@ -1 +1 @@", "form\x0cfeed"]
    names = ['a "quoted"\té.txt', "a b/c.txt"]
    repo.commit(dict.fromkeys(names, "\n".join(lines)))
    repository = Repository.open(repo.folder / "src")
    changes = repository.changes(repository.commit("HEAD"))
    assert changes == [FileChange(name, name, lines) for name in names]
    for name in names:
        assert [(line.text, line.path) for line in repository.lines(name)] == [
            (line, name) for line in lines
        ]
