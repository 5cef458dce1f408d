import pytest

from fieldterm.chatlog.work.paths import display_path, is_near, repository_path


@pytest.mark.parametrize(
    ("path", "folder", "roots", "expected"),
    [
        ("/srv/app/src/a.py", "/srv/app", [], "src/a.py"),
        ("./src/../a.py", "/srv/app/", [], "a.py"),
        ("/srv/app2/a.py", "/srv/app", [], None),
        ("../a.py", "/srv/app/src", [], None),
        ("../a.py", "/srv/app/src", ["/srv/app"], "a.py"),
        ("/srv/app/.claude/worktrees/fix/a.py", "/srv/app", [], "a.py"),
        ("/srv/app/.worktrees/ada/fix/a.py", "/srv/app/.worktrees/ada/fix", [], "a.py"),
        ("a.py", "/srv/app/.worktrees/ada/fix", ["/srv/app"], "a.py"),
        (
            "a.py",
            "/srv/app/.worktrees/fix/src",
            ["/srv/app", "/srv/app/.worktrees/fix"],
            "src/a.py",
        ),
        (r"c:\app\src\a.py", r"C:\app", [], "src/a.py"),
        (r"src\a.py", r"C:\app", [], "src/a.py"),
        ("a.py", "", [], "a.py"),
        ("/a.py", "", [], None),
    ],
)
def test_a_path_within_its_repository(path, folder, roots, expected):
    assert repository_path(path, folder, roots) == expected


def test_a_file_outside_keeps_its_whole_path():
    assert display_path("../notes.md", "/srv/app") == "/srv/notes.md"


def test_a_folder_is_near_if_one_holds_the_other():
    assert all(is_near(place, "/srv/app") for place in ("", "src", "..", "/srv/app/src"))
    assert not any(is_near(place, "/srv/app") for place in ("/tmp/x", "../app2", "$DIR"))
