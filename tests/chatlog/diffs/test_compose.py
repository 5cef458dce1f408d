import random

import pytest

from fieldterm.chatlog.diffs import BlockWork, file_diffs
from fieldterm.chatlog.diffs.compose import compose
from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.sources.work.hunks import (
    find_sites,
    replacement_hunks,
    site_hunks,
    whole_file_hunks,
)
from fieldterm.chatlog.work.model import Edit, Hunk, Work
from tests.git_repositories import GitRepository

CHAT = ChatInfo(id="c", source="test", source_id="c", name="test/c", folder="/tides")
TWENTY_LINES = "".join(f"line {number}.\n" for number in range(1, 21))


def diff_of(*edits):
    [diff] = file_diffs([BlockWork(CHAT, "a.b0", 0, Work((edit,))) for edit in edits])
    return diff


def placed(content, old, new, path="f"):
    sites = list(find_sites(content, old, replace_all=True))
    return Edit(path, site_hunks(sites, old, new))


def created(content, path="f"):
    return Edit(path, whole_file_hunks(content), "create")


def changed_lines(diff):
    lines = diff.text.splitlines()
    return [line for line in lines if line[0] in "+-" and not line.startswith(("+++", "---"))]


def random_edits(noise, path, content):
    """Edit as an agent does: text that occurs once, or every occurrence of some text."""
    edits = []
    for number in range(noise.randint(1, 8)):
        lines = content.splitlines(keepends=True)
        start = noise.randrange(len(lines))
        old = "".join(lines[start : start + noise.randint(1, 4)])
        choices = [f"new {number}.\n", "}\n", "\n", old]
        new = "".join(noise.choices(choices, k=noise.randint(0, 4)))
        if content.replace(old, new).strip() and old.strip():
            edits.append(placed(content, old, new, path))
            content = content.replace(old, new)
    return edits, content


def test_git_turns_the_first_file_into_the_last_whatever_the_edits(tmp_path):
    repository = GitRepository(tmp_path / "repository")
    expected, patch = {}, ""
    for seed in range(300):
        noise, path = random.Random(seed), f"file {seed}"
        lines = [noise.choice([f"old {n}.\n"] * 4 + ["}\n", "\n"]) for n in range(40)]
        content = "".join(lines[: noise.randint(0, 40)]) + "end\n"
        edits, expected[path] = random_edits(noise, path, content)
        if seed % 4:
            repository.write({path: content})
        else:
            edits.insert(0, created(content, path))
        if edits:
            diff = diff_of(*edits)
            assert diff.is_net, seed
            patch += diff.text
    (tmp_path / "patch").write_text(patch)
    repository.git("apply", str(tmp_path / "patch"))
    assert {path: (repository.folder / path).read_text() for path in expected} == expected


def test_edits_that_undo_each_other_leave_no_diff():
    changed = TWENTY_LINES.replace("line 9.", "nine")
    diff = diff_of(placed(TWENTY_LINES, "line 9.", "nine"), placed(changed, "nine", "line 9."))
    assert (diff.text, diff.added, diff.removed, len(diff.edits)) == ("", 0, 0, 2)
    assert diff_of(created("a\n"), Edit("f", action="delete")).text == ""


def test_lines_that_a_person_added_above_do_not_part_the_edits():
    changed = "import\n" * 30 + TWENTY_LINES.replace("line 9.", "nine")
    diff = diff_of(placed(TWENTY_LINES, "line 9.", "nine"), placed(changed, "nine", "IX"))
    assert changed_lines(diff) == ["-line 9.", "+IX"]


def test_a_change_by_something_else_to_the_same_lines_gives_two_diffs():
    changed = TWENTY_LINES.replace("line 9.", "neuf")
    diff = diff_of(placed(TWENTY_LINES, "line 9.", "nine"), placed(changed, "neuf", "IX"))
    assert changed_lines(diff) == ["-line 9.", "+nine", "-neuf", "+IX"]
    assert not diff.is_net


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [("= 1", "= 3", ["+a = 3", "+b = 2"]), ("a = 1\n", "", ["+b = 2"])],
)
def test_an_edit_with_no_line_numbers_is_found_in_a_file_that_the_chat_wrote(old, new, lines):
    diff = diff_of(created("a = 1\nb = 2\n"), Edit("f", replacement_hunks(old, new)))
    assert changed_lines(diff) == lines
    assert diff.is_net


def test_no_line_numbers_are_invented():
    diff = diff_of(*(Edit("f", replacement_hunks(*pair)) for pair in ("ab", "xy", "bc")))
    assert diff.text.splitlines()[3:] == ["@@", "-a", "+c", "@@", "-x", "+y"]
    assert not diff.is_net


def test_git_follows_a_move_and_a_deletion(tmp_path):
    repository = GitRepository(tmp_path / "repository")
    repository.write({"old": TWENTY_LINES, "gone": "a\n"})
    moved = diff_of(placed(TWENTY_LINES, "line 9.", "nine", "old"), Edit('n"ew', moved_from="old"))
    deleted = diff_of(Edit("gone", whole_file_hunks("a\n", "-"), "delete"))
    (tmp_path / "patch").write_text(moved.text + deleted.text)
    repository.git("apply", str(tmp_path / "patch"))
    files = {file.name: file.read_text() for file in repository.folder.iterdir() if file.is_file()}
    assert files == {'n"ew': TWENTY_LINES.replace("line 9.", "nine")}


def test_an_edit_with_thousands_of_hunks_keeps_their_places():
    hunks = [Hunk((f"-{n}", f"+{n}a", f"+{n}b"), 10 * n, 11 * n - 1) for n in range(1, 10_000)]
    (patch,) = compose([Edit("tides.txt", tuple(hunks))])
    assert list(patch.hunks()) == hunks
