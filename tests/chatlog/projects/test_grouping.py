"""Which folders are one project."""

import itertools
import shutil
import subprocess

import pytest

from fieldterm.chatlog.indexing import catch_up, index
from fieldterm.chatlog.projects import update
from fieldterm.chatlog.projects.overview import list_projects
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.work.evidence import remote_name
from tests.chatlog.projects.chats import (
    KITE_FILES,
    KITE_LOG,
    SHOP_FILES,
    SHOP_LOG,
    CodingChat,
    add,
    projects,
)
from tests.requirements import require

SHOP, OTHER = "/home/ann/code/shop", "/home/bob/src/second"
SHOP_URL, KITE_URL = "git@example.com:team/shop.git", "https://example.com/team/kite"
DEEP_FILES = [f"apps/till/{path}" for path in SHOP_FILES]
TEMPLATE = [
    "README.md", "package.json", "src/app/layout.tsx", "src/app/page.tsx", "src/app/globals.css",
    "next.config.mjs", "tailwind.config.ts", "src/components/ui/accordion.tsx", "src/lib/utils.ts",
    "app/controllers/application_controller.rb", "config/initializers/inflections.rb",
    ".github/workflows/ci.yml", "src/App.tsx", "src/vite-env.d.ts", "manage.py",
]  # fmt: skip


def shop():
    files = SHOP_FILES + DEEP_FILES + TEMPLATE
    return CodingChat(SHOP, reads=files, log=SHOP_LOG, remote=SHOP_URL, branch="ann/round-up-vat")


def asking(text):
    chat = CodingChat(OTHER)
    chat.turn(text)
    return chat


def cloning(then="", reads=()):
    return CodingChat(OTHER, reads=reads, branch="main").shell(f"git clone {SHOP_URL}{then}")


SAME = {
    "remote": lambda: CodingChat(OTHER, remote="https://bob:secret@example.com/team/shop"),
    "commit": lambda: CodingChat(OTHER).shell("git show", f"commit {'1a2b3c4':0<40}\nAuthor: A"),
    "fork": lambda: CodingChat(OTHER, log=SHOP_LOG, remote="git@example.com:bob/fork.git"),
    "cloned another too": lambda: CodingChat(OTHER, log=SHOP_LOG).shell(f"git clone {KITE_URL}"),
    "paths": lambda: CodingChat(OTHER, reads=SHOP_FILES, log=KITE_LOG),
    "sub-folder": lambda: CodingChat(f"{SHOP}/docs"),
    "worktree": lambda: CodingChat(f"{SHOP}/.worktrees/bob/fix"),
    "sub-folder of an unseen clone": lambda: CodingChat(f"{OTHER}/apps/till", reads=SHOP_FILES),
    "one deep file": lambda: CodingChat(OTHER, reads=DEEP_FILES[:1]),
    "a new file beside known ones": lambda: CodingChat(OTHER).edit("apps/till/billing/vat.py"),
    "a file that was only named": lambda: asking(f"What is {DEEP_FILES[0]} for?"),
    "an unusual branch": lambda: CodingChat(OTHER, branch="ann/round-up-vat"),
    "the remote's owner and name": lambda: CodingChat("/home/bob/team/shop"),
}
APART = {
    "template": lambda: CodingChat(OTHER, reads=TEMPLATE, branch="main"),
    "same name": lambda: CodingChat("/home/bob/src/shop", reads=["README.md"]),
    "one short path": lambda: CodingChat(OTHER, reads=SHOP_FILES[:1]),
    "another remote": lambda: CodingChat(OTHER, reads=SHOP_FILES, remote=KITE_URL),
    "a repository inside": lambda: CodingChat(f"{SHOP}/libs/kite", remote=KITE_URL),
    "looked with cd": lambda: CodingChat(OTHER).shell(f"cd {SHOP} && git log", SHOP_LOG),
    "looked with -C": lambda: CodingChat(OTHER).shell("git -C ../shop log", SHOP_LOG),
    "changed folder": lambda: CodingChat(OTHER).shell("cd shop").shell("git log", SHOP_LOG),
    "cloned and entered": lambda: cloning(" && cd shop").shell("git log", SHOP_LOG),
    "cloned and read": lambda: cloning(reads=[f"shop/{path}" for path in SHOP_FILES]),
    "fetched": lambda: CodingChat(OTHER).shell(f"git fetch {SHOP_URL}", f"From {SHOP_URL}"),
    "edited and named": lambda: asking(f"See {DEEP_FILES[0]}").edit(f"{SHOP}/{DEEP_FILES[0]}"),
    "home": lambda: CodingChat("/home/ann", log=SHOP_LOG, branch="main"),
    "a folder of repositories": lambda: CodingChat("/home/ann/code", reads=["shop/README.md"]),
}


@pytest.mark.parametrize("case", SAME)
def test_evidence_makes_one_project(home, run, case):
    first, second = shop(), SAME[case]()
    add(home, run, first, second)
    assert projects(run) == {"shop": sorted([SHOP, second.folder])}


@pytest.mark.parametrize("case", APART)
def test_what_proves_nothing_leaves_two(home, run, case):
    first, second = shop(), APART[case]()
    add(home, run, first, second)
    found = projects(run)
    assert found.pop("shop") == [SHOP]
    assert list(found.values()) == [[second.folder]]


@pytest.mark.parametrize("outer", ["/home/ann/code", "/home/bob/code"])
def test_a_chat_above_two_repositories_does_not_join_them(home, run, outer):
    files = [f"shop/{path}" for path in SHOP_FILES] + [f"kite/{path}" for path in KITE_FILES]
    kite = CodingChat("/home/ann/code/kite", reads=KITE_FILES)
    add(home, run, CodingChat(SHOP, reads=SHOP_FILES), kite, CodingChat(outer, reads=files))
    assert sorted(projects(run)) == ["code", "kite", "shop"]


def test_a_clone_that_a_chat_made_in_its_folder_is_another_project(home, run):
    inside = CodingChat(f"{OTHER}/shop", reads=SHOP_FILES)
    add(home, run, shop(), cloning(reads=[f"shop/{path}" for path in SHOP_FILES]), inside)
    assert projects(run) == {"shop": [SHOP, inside.folder], "second": [OTHER]}


def test_neither_names_nor_groups_depend_on_the_order_of_indexing(tmp_path):
    chats = [
        CodingChat("/home/ann/home/app", reads=SHOP_FILES + TEMPLATE, log=SHOP_LOG),
        CodingChat("/home/ann/work/app", reads=KITE_FILES + TEMPLATE, log=KITE_LOG),
        CodingChat("/home/bob/copy", reads=KITE_FILES),
        CodingChat("/home/bob/copy/docs", log=KITE_LOG),
    ]
    paths = [chat.write(tmp_path / "logs") for chat in chats]
    for number, order in enumerate(list(itertools.permutations(paths))[::5]):
        with Archive.open(tmp_path / str(number)) as archive:
            for path in order:
                index(archive, [path], quick=True)
            assert {project.name: project.folders for project in list_projects(archive)} == {
                "app": ["/home/ann/home/app"],
                "app-work": ["/home/ann/work/app", "/home/bob/copy", "/home/bob/copy/docs"],
            }


def test_the_disk_joins_worktrees_and_clones_and_is_remembered(home, run):
    require(shutil.which("git") is not None, "git")

    def git(*arguments):
        identity = ["-c", "user.name=Ann", "-c", "user.email=ann@example.com"]
        subprocess.run(["git", *identity, *arguments], cwd=home, check=True, capture_output=True)

    git("init", ".")  # Settings that are kept in git do not make the home folder a project.
    git("init", "code/shop")
    git("-C", "code/shop", "commit", "--allow-empty", "-m", "Begin")
    git("-C", "code/shop", "worktree", "add", "../hotfix")
    git("clone", "code/shop", "copy")
    git("init", "code/shop/inner")
    (home / "code/shop/docs").mkdir()
    (home / "notes").mkdir()
    names = ["code/shop/docs", "code/hotfix", "copy", "code/shop/inner", "notes"]
    add(home, run, *(CodingChat(home / name) for name in names))
    shutil.rmtree(home / "code")
    add(home, run, CodingChat(home / "code/hotfix"), CodingChat(home / "new"))
    found = projects(run)
    assert found["shop"] == sorted(str(home / name) for name in names[:3])
    assert sorted(found) == ["inner", "new", "notes", "shop"]


def test_a_growing_log_regroups_only_when_that_could_matter(home, run, monkeypatch):
    busy = CodingChat(SHOP, reads=[f"billing/ledger_{number}.py" for number in range(50)])
    add(home, run, busy, CodingChat(OTHER, log=KITE_LOG))
    regroupings = []
    regroup = update.regroup
    monkeypatch.setattr(update, "regroup", lambda *given: regroupings.append(regroup(*given)))

    add(home, run, busy.edit("billing/vat.py").shell("git log", SHOP_LOG))
    assert (len(regroupings), len(projects(run))) == (0, 2)
    add(home, run, busy.shell("git log", KITE_LOG))
    assert (len(regroupings), len(projects(run))) == (1, 1)
    add(home, run, busy.shell(f"git remote add kite {KITE_URL}"))
    assert (len(regroupings), len(projects(run))) == (2, 2)


def test_forgetting_a_chat_removes_its_evidence_and_its_folder(home, run, archive):
    link, lone = CodingChat(OTHER, log=SHOP_LOG), CodingChat("/srv/secret", log=SHOP_LOG)
    add(home, run, shop(), link, lone, CodingChat(OTHER))
    assert len(projects(run)) == 1
    for chat in (link, lone):
        assert run("forget", chat.name, "--yes").code == 0
    assert projects(run) == {"shop": [SHOP], "second": [OTHER]}
    for name in ("projects.json", "archive.db"):
        assert b"/srv/secret" not in (archive.folder / name).read_bytes()


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("git@example.com:Team/Shop.git", "example.com/team/shop"),
        ("ssh://git@example.com:2222/team/shop.git/", "example.com/team/shop"),
        ("https://ann:secret@example.com/team/shop", "example.com/team/shop"),
        ("example.com/team/shop", "example.com/team/shop"),
        ("/srv/shop.git", ""),
        ("../shop", ""),
        ("C:/code/shop", ""),
    ],
)
def test_a_remote_has_one_name_however_it_is_written(url, name):
    assert remote_name(url) == name


def test_the_real_logs_are_one_project(archive, real_logs):
    index(archive, [real_logs], quick=True)
    catch_up(archive, needs="work")
    [project] = list_projects(archive)
    assert (project.name, project.chats, len(project.folders)) == ("cli", 97, 8)
