"""The languages of changes to files: patches, hashline edits, line selectors and diffs."""

from contextlib import contextmanager, suppress
from itertools import pairwise

import msgspec

from fieldterm.agent.repo.excerpts import take_lines
from fieldterm.agent.repo.hashline import ShownLines, plan_edits
from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.repo.selectors import parse_selector
from fieldterm.chatlog.diffs.compose import compose
from fieldterm.chatlog.model import Tool
from fieldterm.chatlog.sources.own.diffs import diff_between
from fieldterm.chatlog.sources.work import hunks, scripts
from fieldterm.chatlog.sources.work.call import StoredCall
from fieldterm.chatlog.sources.work.details import Details
from fieldterm.chatlog.sources.work.patches import patch_edits
from fieldterm.chatlog.sources.work.search_replace import replacements_in
from fieldterm.chatlog.work.model import Edit
from fieldterm.errors import FieldtermError
from tests.fuzz.mutation import spoil_decoded, spoil_text

LINES = [f"tide {number}" for number in range(1, 21)]
PATCH = (
    "*** Begin Patch\n*** Add File: a.py\n+ebb\n+flood\n*** Update File: a.py\n*** Move to: b.py\n"
    "@@ def tide\n ebb\n-flood\n+slack\n*** Delete File: c.py\n*** End Patch\n"
)
PATCHES = (
    PATCH,
    f"await tools.apply_patch({PATCH!r}); tools.exec_command({{cmd: `ls`, 'workdir': '\\u00e9'}})",
    "<<<<<<< SEARCH\n:start_line:1\n-------\nebb\n=======\nflood\n>>>>>>> REPLACE\n",
)
PATCH_WORDS = (*PATCH.splitlines(True), ":start_line:1\n", "=======\n", "\\x", "String.raw`")
HASHLINE = "[tides.txt#{}]\nSWAP 2.=3:\n+ebb\nDEL 5.=6\nINS.PRE 9:\n+\nINS.TAIL:\n+flood\n"
HASHLINE_WORDS = ("INS.HEAD:\n+a\n", "INS.POST 20:\n+\n", "DEL 1.=20\n", "../", "~", "a/", "\n+")
SELECTORS = ("", ":3", ":2-5,4..9,12+3", ":raw:1-2", ":19+999999999999")
DIFF_WORDS = ("@@ -0,0 +1 @@\n", "@@ -999999999 +0 @@\n", "+ 3 a\n", "- 3 a\n", "\n-", "\n+")


def cut(text, length):
    return text[:length]


@contextmanager
def patches(folder):
    call = StoredCall(Tool("apply_patch"), {}, "", False, Details())

    def attempt(random):
        text = spoil_decoded(random, random.choice(PATCHES), PATCH_WORDS)
        list(replacements_in(hunks.lines_of(text)))
        scripts.commands_in_script(text)
        for patch in (text, *scripts.patches_in_script(text)):
            edits = patch_edits(patch, call, random.choice(("", "/harbour", "C:\\harbour")))
            msgspec.json.encode([list(composed.hunks()) for composed in compose(edits)])

    yield attempt


@contextmanager
def hashline(folder):
    scope = Scope(str(folder.resolve()), write=("**",))

    def attempt(random):
        end = random.choice(("\n", "\r\n"))
        text = end.join(LINES) + random.choice((end, ""))
        encoding = random.choice(("utf-8", "utf-8-sig", "utf-16"))
        (folder / "tides.txt").write_bytes(text.encode(encoding))
        shown = ShownLines()
        tag = shown.add("tides.txt", LINES, range(1, len(LINES) + 1))
        patch = spoil_text(random, HASHLINE.format(tag), HASHLINE_WORDS)
        with suppress(FieldtermError):
            for edit in plan_edits(scope, patch, shown):
                edit.report(shown, cut, 50).encode()

    yield attempt


@contextmanager
def selectors(folder):
    def attempt(random):
        text = spoil_text(random, random.choice(SELECTORS), (":raw", ",1", ",7-8", "+0", "9" * 12))
        with suppress(FieldtermError):
            rows = take_lines(LINES, parse_selector(text), cut).rows
            assert len(rows) == len(set(rows))

    yield attempt


def apply_hunks(lines, changes):
    result, position = [], 0
    for hunk in changes:
        old = [line[1:] for line in hunk.lines if line[0] != "+"]
        start = hunk.old_start - 1 if old else hunk.old_start
        assert lines[start : start + len(old)] == old
        result += lines[position:start] + [line[1:] for line in hunk.lines if line[0] != "-"]
        position = start + len(old)
    return result + lines[position:]


@contextmanager
def diffs(folder):
    def attempt(random):
        texts = ["".join(f"{line}\n" for line in LINES)]
        for _ in range(3):
            texts.append(spoil_decoded(random, texts[-1], DIFF_WORDS).replace("\r", ""))
        steps = [diff_between("a", old, new) for old, new in pairwise(texts)]
        edits = [step.as_edit() for step in steps]
        for edit, (old, new) in zip(edits, pairwise(map(hunks.lines_of, texts)), strict=True):
            assert apply_hunks(old, edit.hunks) == new
        for patch in compose(edits):
            list(patch.hunks())

        spoiled = spoil_decoded(random, steps[1].text, DIFF_WORDS)
        read = random.choice((hunks.unified_hunks, hunks.numbered_hunks))
        edits[1] = Edit("a", hunks.indented_like(read(spoiled), texts[2]))
        for patch in compose(edits):
            list(patch.hunks())

    yield attempt
