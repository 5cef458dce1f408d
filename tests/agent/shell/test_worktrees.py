import asyncio
import subprocess

import pytest
from msgspec.structs import replace

from tests.agent.helpers import step

PATH = ".worktrees/agent-try"


def git(folder, *arguments):
    identity = ["-c", "user.name=Ada", "-c", "user.email=ada@example.com"]
    command = ["git", "-C", folder, *identity, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def repo(shell):
    git(shell.root, "init", "-b", "main")
    for text in ("first", "second"):
        (shell.root / "tide.txt").write_text(text)
        git(shell.root, "add", ".")
        git(shell.root, "commit", "-m", text)
    (shell.root / "tide.txt").write_text("the person's")
    return shell


def with_scope(repo, **changes):
    scope = replace(repo.permissions.scope, **changes)
    repo.permissions = replace(repo.permissions, scope=scope)


@pytest.fixture(autouse=True)
def writable(shell):
    with_scope(shell, write=("**",))


@pytest.mark.parametrize("sandbox", ["off", ""])
async def test_a_worktree_is_detached_unseen_by_git_and_leaves_nothing(repo, sandbox):
    with_scope(repo, sandbox=sandbox)
    made = await repo.call("worktree_add", name="try", revision="HEAD~1", keep=True)
    assert (made["path"], made["commit"]) == (PATH, git(repo.root, "rev-parse", "HEAD~1"))
    assert git(repo.root / PATH, "branch", "--show-current") == ""
    assert (await repo.bash(f"cd {PATH}; git grep -h first"))["output"] == "first\n"
    assert git(repo.root, "status", "--porcelain") == "M tide.txt"
    assert (await repo.call("repo.list"))["paths"] == ["tide.txt"]
    assert "worktrees" in (await repo.say("/context", repo.permissions)).reply

    assert (await repo.call("worktree_remove", name="try"))["removed"] == "try"
    assert sorted(path.name for path in repo.root.iterdir()) == [".git", "tide.txt"]
    assert len(git(repo.root, "worktree", "list").splitlines()) == 1
    assert (repo.root / "tide.txt").read_text() == "the person's"
    assert "worktrees" not in (await repo.say("/context", repo.permissions)).reply


async def test_it_needs_its_own_consent(repo):
    repo.chat.session.approvals.saved_decisions |= {
        "run code": True,
        "edit the repository's files": True,
        "write outside the document": True,
    }
    attended = replace(repo.permissions, yes=False, attended=True)
    turn = asyncio.create_task(repo.play(step("worktree_add", name="try"), permissions=attended))
    approval = await repo.decide("no")
    await turn
    assert approval.question == "Let worktree_add make or remove a git worktree?"
    assert approval.detail == f"Check out HEAD, detached, in {PATH}, until this turn is done."
    assert not (repo.root / ".worktrees").exists()


async def test_work_is_not_lost_unless_it_is_discarded(repo):
    await repo.call("worktree_add", name="try", keep=True)
    (repo.root / PATH / "new.txt").write_text("found")
    assert "not committed" in (await repo.call("worktree_remove", name="try"))["message"]
    git(repo.root / PATH, "add", ".")
    git(repo.root / PATH, "commit", "-m", "found")
    assert "1 commit on no branch" in (await repo.call("worktree_remove", name="try"))["message"]
    removed = await repo.call("worktree_remove", name="try", discard=True)
    assert git(repo.root, "show", f"{removed['last_commit']}:new.txt") == "found"
    assert not (repo.root / PATH).exists()


async def test_the_persons_own_worktrees_are_left_alone(repo):
    git(repo.root, "worktree", "add", ".worktrees/mine")
    assert "Yours: none" in (await repo.call("worktree_remove", name="mine"))["message"]
    await repo.call("worktree_add", name="try", keep=True)
    await repo.call("worktree_remove", name="try")
    assert (repo.root / ".worktrees/mine/tide.txt").read_text() == "second"


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"name": "../up"}, "small letters"),
        ({"name": "try", "revision": "nowhere"}, "There is no commit 'nowhere'"),
        ({"name": "try", "revision": "--all"}, "There is no commit '--all'"),
        ({"name": "try", "revision": "HEAD~1..HEAD"}, "There is no commit"),
    ],
)
async def test_bad_arguments_make_nothing(repo, arguments, problem):
    assert problem in (await repo.call("worktree_add", **arguments))["message"]
    assert not (repo.root / ".worktrees").exists()


async def test_it_keeps_within_the_scope(repo, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (repo.root / ".worktrees").symlink_to(outside)
    assert (await repo.call("worktree_add", name="try"))["error"]
    assert list(outside.iterdir()) == []
    with_scope(repo, write=("src/**",))
    assert "may not be written" in (await repo.call("worktree_add", name="try"))["message"]


async def test_a_worktree_goes_when_the_turn_is_done_unless_it_holds_work(repo):
    await repo.play(
        step("worktree_add", name="try"),
        step("worktree_add", name="fix"),
        step("bash", command="echo mended > .worktrees/agent-fix/tide.txt"),
        permissions=repo.permissions,
    )
    assert [path.name for path in repo.root.glob(".worktrees/agent-*")] == ["agent-fix"]
    assert [text for kind, text in repo.blocks if kind == "status"][-2:] == [
        f"Removed the worktree {PATH}.",
        "Kept the worktree .worktrees/agent-fix, which has changes that are not committed.",
    ]


async def test_a_worktree_stays_while_a_job_may_use_it(repo):
    job = step("bash", command=f"cd {PATH}; sleep 600", background=True)
    await repo.play(step("worktree_add", name="try"), job, permissions=repo.permissions)
    assert (repo.root / PATH).exists()
    await repo.chat.session.jobs.stop_all()
    await repo.play(permissions=repo.permissions)
    assert not (repo.root / ".worktrees").exists()
