import random

from fieldterm.chatlog.sources.work.hunks import (
    find_sites,
    lines_of,
    numbered_hunks,
    site_hunks,
    unified_hunks,
)
from fieldterm.chatlog.work.model import Hunk


def side(hunk, other_mark):
    return [line[1:] for line in hunk.lines if line[0] != other_mark]


def test_hunks_turn_the_old_file_into_the_new_one():
    generator = random.Random(1)

    def text(length):
        return "".join(generator.choices("ab\t\n", k=length))

    for _ in range(2000):
        original, old, new = text(30) + "z\n", text(generator.randint(1, 3)), text(3)
        replace_all = generator.random() < 0.5
        expected = lines_of(original.replace(old, new, -1 if replace_all else 1))
        hunks = site_hunks(list(find_sites(original, old, replace_all=replace_all)), old, new)
        lines = lines_of(original)
        for hunk in reversed(hunks):
            before, after, start = side(hunk, "+"), side(hunk, "-"), hunk.old_start - 1
            assert lines[start : start + len(before)] == before
            assert expected[hunk.new_start - 1 :][: len(after)] == after
            lines[start : start + len(before)] = after
        assert lines == expected


def test_a_removed_line_can_look_like_a_file_heading():
    diff = "--- a\n+++ a\n@@ -3 +3,2 @@\n--- note\n+++i\n+x\n\\ No newline at end of file\n"
    (hunk,) = unified_hunks(diff)
    assert hunk.lines == ("--- note", "+++i", "+x") and hunk.header == "@@ -3,1 +3,2 @@"


def test_a_numbered_diff_has_a_hunk_for_each_run():
    diff = "    ...\n  9 a\n+10 b\n+11 \n    ...\n 40 c\n-41  d"
    assert numbered_hunks(diff) == (Hunk((" a", "+b", "+"), 9, 9), Hunk((" c", "- d"), 40, 42))
