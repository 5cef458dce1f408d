import re

import pytest

from fieldterm.chatlog.card.ending import find_ending
from fieldterm.chatlog.indexing import index
from fieldterm.chatlog.sources.work import work_of
from fieldterm.chatlog.turns import split_turns
from fieldterm.chatlog.work.model import Commit
from tests.chatlog.specimens import cline
from tests.chatlog.specimens.aider import EDIT, header, notes, prompt, reply, write_history
from tests.support import read_file, said

LOOKALIKES = "Steps:\n\n#### Dig\n\n> A quotation\n\n# aider chat started at dawn"


def chat_of(folder, *pieces):
    return read_file(write_history(folder, header(), *pieces)).chat


def edits_of(chat):
    edits = (edit for block in chat.blocks() for edit in work_of(block).edits)
    return [(e.path, e.action, e.removed_lines, e.added_lines, e.failed) for e in edits]


def test_a_progress_bar_stays_in_its_commands_output(tmp_path):
    output = notes("10%\r100%", "Built")
    blocks = list(chat_of(tmp_path, prompt("/run make"), output).blocks())
    assert [block.kind for block in blocks] == ["context", "user", "tool"]
    assert blocks[-1].text.endswith("10%\n100%\nBuilt")


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: re.sub(r" +\n", "\n", text).encode(),
        lambda text: text.removesuffix("\n").encode(),
    ],
    ids=["clean", "windows", "cr", "utf-16", "trimmed", "no-last-line-end"],
)
def test_a_reply_may_look_like_the_person_or_like_aider(tmp_path, save):
    path = write_history(
        tmp_path, header(), prompt("How?\n\n> so"), reply(LOOKALIKES), prompt("Ok")
    )
    path.write_bytes(save(path.read_text()))
    assert said(read_file(path).chat.blocks())[1:] == [
        ("user", "How?\n\n> so"),
        ("reply", LOOKALIKES),
        ("user", "Ok"),
    ]


def test_only_what_was_typed_is_the_persons(tmp_path):
    lint = "# Fix any errors below, if possible."
    chat = chat_of(
        tmp_path,
        *(prompt("/ask Why?"), prompt(" Why?"), reply("Roots."), prompt("<blank>"), prompt(lint)),
        *(prompt("/run make"), "> one\n\ntwo  \n", reply("Built.")),
    )
    assert [text for kind, text in said(chat.blocks()) if kind == "user"] == [
        "/ask Why?",
        "/run make",
    ]
    [command] = [command for block in chat.blocks() for command in work_of(block).commands]
    assert (command.text, command.output, command.exit_status) == ("make", "one\n\ntwo", None)


def test_a_suggested_command_and_a_run_that_only_commits(tmp_path):
    consent = notes("make", "Run shell command? (Y)es/(N)o [Yes]: y", "Running make")
    chat = chat_of(tmp_path, prompt("Build"), reply("Use make."), consent)
    assert work_of(chat.branch()[-1]).commands[0].text == "make"
    path = write_history(tmp_path, "-*- mode: text -*-\n", header(), notes("Commit 1234abc Prune"))
    assert read_file(path).chat.info.title == "Prune"


def test_thinking_model_and_rounded_tokens(tmp_path):
    text = "<thinking-content-7bbe>\nHm.\n</thinking-content-7bbe>\n\nElm."
    tokens = "12k sent, 2.5k cache write, 1,200 cache hit, 26 received."
    chat = chat_of(
        tmp_path,
        *(prompt("/model oak-2"), notes("Main model: oak-2 with whole edit format")),
        *(prompt("Tree?"), reply(text, tokens), notes("Cost: $0.02 message, $0.50 session.")),
    )
    node = chat.nodes[chat.info.head]
    usage = node.usage
    assert (said(node.blocks), node.model) == ([("thinking", "Hm."), ("reply", "Elm.")], "oak-2")
    assert (usage.input, usage.cache_write, usage.cache_read) == (9500, 2500, 1200)
    assert (usage.output, usage.cost) == (26, 0.02)


@pytest.mark.parametrize(
    ("text", "action", "removed"),
    [
        (EDIT, "modify", ["elm"]),
        (
            "```\ntrees.txt\n<<<<<<< SEARCH\nelm\n=======\noak\n>>>>>>> REPLACE\n```",
            "modify",
            ["elm"],
        ),
        ("```diff\n--- trees.txt\n+++ trees.txt\n@@ ... @@\n-elm\n+oak\n```", "modify", ["elm"]),
        ("**trees.txt**\n```text\noak\n```", "overwrite", []),
    ],
    ids=["diff", "diff-fenced", "udiff", "whole"],
)
def test_each_edit_format_and_the_commit(tmp_path, text, action, removed):
    outcome = notes("Applied edit to trees.txt", "Commit 1234abc Plant an oak")
    chat = chat_of(tmp_path, prompt("Oak"), reply(text), outcome, prompt("Again"), reply(text))
    assert edits_of(chat) == [("trees.txt", action, removed, ["oak"], False)]
    commits = [commit for block in chat.blocks() for commit in work_of(block).commits]
    assert commits == [Commit("1234abc", "Plant an oak")]


def test_a_turn_that_ends_with_its_commit_is_finished(tmp_path):
    turn = prompt("Plant an oak"), reply(EDIT), notes("Commit 1234abc Plant an oak")
    turns = split_turns(chat_of(tmp_path, *turn, *turn).branch())
    assert (turns[-1].arrival, find_ending(turns).outcome) == ("follow-up", "replied")


def test_the_blocks_beside_one_that_failed_were_applied(tmp_path):
    bad = EDIT.replace("trees", "shrubs").replace("elm", "box")
    complaint = notes(
        "## SearchReplaceNoExactMatch: It failed to match lines in shrubs.txt",
        *bad.split("\n")[2:-1],
        "# The other 1 SEARCH/REPLACE block were applied successfully.",
    )
    assert edits_of(chat_of(tmp_path, prompt("Oaks"), reply(f"{bad}\n\n{EDIT}"), complaint)) == [
        ("shrubs.txt", "modify", [], [], True),
        ("trees.txt", "modify", ["elm"], ["oak"], False),
    ]


def test_a_run_keeps_its_addresses_when_moved_or_when_earlier_runs_are_cut(tmp_path):
    first, second = header() + prompt("Elm?"), header() + prompt("Oak?")
    whole = read_file(write_history(tmp_path / "a", first, header(), second, second)).chats
    moved = read_file(write_history(tmp_path / "b", second)).chat
    assert len({chat.info.id for chat in whole}) == 3
    assert (moved.info.id, list(moved.nodes)) == (whole[1].info.id, list(whole[1].nodes))


def test_a_history_is_found_at_the_top_of_another_chats_repository(archive, tmp_path):
    project = tmp_path / "orchard"
    (project / ".git").mkdir(parents=True)
    write_history(project, header(), prompt("Elm?"))
    item = {"workspace": str(project / "src")}
    cline.write_task(tmp_path / "logs", [cline.say(0, "task", "Hi")], history_item=item)
    index(archive, [tmp_path / "logs"])
    assert [chat.source for chat in archive.chats()] == ["cline"]
    assert index(archive).files_read == 1
    assert {chat.source for chat in archive.chats()} == {"cline", "aider"}
    assert index(archive).files_read == 0
