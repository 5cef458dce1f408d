"""Commits, from the output of real git."""

import os
import subprocess

import pytest

from fieldterm.chatlog.sources.work.commits import commits_made
from fieldterm.chatlog.work.model import Command
from tests.requirements import require_programs


@pytest.fixture
def shell(tmp_path):
    """Runs a command in a repository that has one commit, and a staged change."""
    require_programs("git", "bash")
    person = {"NAME": "Ada", "EMAIL": "ada@example.com"}
    roles = ("AUTHOR", "COMMITTER")
    env = os.environ | {f"GIT_{role}_{key}": person[key] for role in roles for key in person}

    def run(text):
        done = subprocess.run(
            ["bash", "-c", text],
            cwd=tmp_path,
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        return Command(text, done.stdout, done.returncode, bool(done.returncode))

    run("git init -qb main; echo 1 >a; git add a; git commit -qm Start; echo 2 >b; git add b")
    return run


@pytest.mark.parametrize(
    "text",
    [
        'git commit -m "Add tides"',
        'git commit -m "$(cat <<\'EOF\'\nAdd tides\n\nIt\'s "high" (git commit).\nEOF\n)"',
        "git commit -F - <<EOF\nAdd tides\nEOF",
        "TZ=UTC git -c core.pager=cat -C . \\\n commit -m 'Add tides' 2>&1 | head -1",
        "bash -c \"git commit -m 'Add tides'\"",
        "git commit -m 'Add tides' && false",
        "git commit -m 'Add tides' && echo '[main 1234abc] Quoted'",
        "git checkout -q --detach && git commit -m 'Add tides'",
        "git checkout -q --orphan new && git commit -m 'Add tides'",
        "git commit --amend -m 'Add tides'",
        "git commit -qm 'Add tides' && git log -1",
        "git commit -qm 'Add tides'; git log --oneline --decorate --color -5",
        "git commit -qm 'Add tides' && git rev-parse --short HEAD",
        'git commit -qm "$(echo Add) tides" && git show --stat',
        "git checkout -qb b; git commit -qm 'Add tides'; git checkout -q main; git cherry-pick b",
    ],
)
def test_a_commit_is_found(shell, text):
    (commit,) = commits_made(shell(text))
    assert shell("git rev-parse HEAD").output.startswith(commit.hash)
    assert (commit.subject, commit.amended) == ("Add tides", "--amend" in text)


@pytest.mark.parametrize(
    "text",
    [
        "echo '[main 1234abc] Quoted' # git commit",
        "echo 'run; git commit'; echo '[main 1234abc] Quoted'",
        "cat <<EOF\ngit commit -m Quoted\n[main 1234abc] Quoted\n 1 file changed\nEOF",
        "git log -1 --grep commit; git log -1",
        "git commit --dry-run -m Start && git log -1",
        "git reset -q --hard; git commit -qm Start; git log -1",
        "git commit -q -m ''; git log -1",
        "git commit -q -m '' | cat && git log -1",
    ],
)
def test_a_command_that_commits_nothing_has_no_commit(shell, text):
    before = shell("git rev-parse HEAD").output
    assert commits_made(shell(text)) == ()
    assert shell("git rev-parse HEAD").output == before


@pytest.mark.parametrize("quiet", ["", "-q"])
def test_several_commits_are_in_order(shell, quiet):
    text = f"git commit {quiet} -m One && git commit {quiet} --allow-empty -m Two && git log"
    assert [commit.subject for commit in commits_made(shell(text))] == ["One", "Two"]


def test_a_commit_says_where_it_was_made(shell):
    (commit,) = commits_made(shell("mkdir -p x/y && cd x && git -C y commit -m One"))
    assert (commit.folder, commit.branch) == ("x/y", "main")
