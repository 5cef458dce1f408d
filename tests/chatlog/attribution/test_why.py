"""`why` names the chats that made a commit, and no chat where it would have to guess."""

import pytest

from tests.chatlog.attribution.history import BASE, BY_HAND, DAY, HEIGHT, HOUR, SLACK, CodingLog
from tests.claude_logs import START, address

FILE = "src/tides.py"
SOON = START + 600


@pytest.fixture
def why(run, repo):
    def why(revision="HEAD"):
        outcome = run("why", revision, "--repo", repo.folder, "--json")
        assert outcome.code == 0, outcome.err
        return outcome.json["chats"]

    return why


def named(chats):
    return [(chat["name"], chat["evidence"]) for chat in chats]


def chat_in(repo, *arguments, **options):
    """A chat that has seen the repository's first commit, which ties it to the repository."""
    log = CodingLog(*arguments, **options)
    log.shell("git log --oneline", f"{repo.first[:7]} Change some files")
    return log


@pytest.mark.parametrize("delay", [600, 60 * DAY, -5 * HOUR], ids=["soon", "late", "squashed"])
def test_a_commit_by_hand_is_found_by_its_lines(repo, add, why, delay):
    log = CodingLog()
    edit = log.append(FILE, HEIGHT)
    log.append("src/other.py", SLACK)
    add(log)
    repo.commit({FILE: BASE + HEIGHT.replace("    ", "\t") + BY_HAND}, START + delay)
    (chat,) = why()
    assert (chat["name"], chat["evidence"], chat["lines"]) == (log.name, "lines", 3)
    assert (chat["addresses"], chat["request"]) == ([edit], "Work out the height.")


def test_a_chat_that_wrote_the_same_lines_weeks_later_did_not_make_it(repo, add, why):
    log = CodingLog(start=START + 20 * DAY)
    log.append(FILE, HEIGHT)
    add(log)
    repo.commit({FILE: BASE + HEIGHT}, START)
    assert why() == []


def test_removed_lines_count(repo, add, why):
    repo.commit({FILE: BASE + HEIGHT}, START - DAY)
    log = CodingLog()
    log.edit(FILE, BASE + HEIGHT, BASE)
    add(log)
    repo.commit({FILE: BASE}, SOON)
    assert [(chat["name"], chat["lines"]) for chat in why()] == [(log.name, 3)]


def test_a_squashed_commit_names_each_chat_with_the_larger_part_first(repo, add, why):
    small, large = CodingLog("aaaaaaaa"), CodingLog("bbbbbbbb", start=START + 2 * DAY)
    small.append(FILE, BY_HAND + "SPRING_RANGE_METRES = 4.1  # From the almanac.\n")
    large.append(FILE, HEIGHT + SLACK)
    add(small, large)
    text = BASE + BY_HAND + "SPRING_RANGE_METRES = 4.1  # From the almanac.\n" + HEIGHT + SLACK
    repo.commit({FILE: text}, START + 3 * DAY)
    assert [(chat["name"], chat["lines"]) for chat in why()] == [(large.name, 6), (small.name, 2)]


def test_common_lines_a_failed_edit_and_a_trailer_are_not_evidence(repo, add, why):
    distant = CodingLog("aaaaaaaa", start=START - 5 * DAY)
    distant.append(FILE, SLACK + "    return None\n")
    failed = CodingLog("bbbbbbbb")
    failed.append(FILE, HEIGHT, failed=True)
    add(distant, failed)
    message = f"Add the height\n\nSession: {distant.session}"
    repo.commit({FILE: BASE + HEIGHT + "    return None\n"}, SOON, message)
    assert why() == []


def test_an_edit_before_a_rename_counts(repo, add, why):
    repo.commit({FILE: BASE + SLACK + BY_HAND}, START - DAY)
    log = CodingLog()
    log.append(FILE, HEIGHT)
    add(log)
    repo.git("mv", FILE, "src/marée table.py")
    repo.commit({"src/marée table.py": BASE + HEIGHT + SLACK + BY_HAND}, SOON)
    assert [(chat["name"], chat["lines"]) for chat in why()] == [(log.name, 3)]


def test_the_call_that_committed_is_found_before_and_after_a_rebase(repo, add, why):
    commit = repo.commit({"chart.png": b"\0\1"}, START + 5, "Add the chart")
    log = CodingLog()
    call = log.shell("git commit -m 'Add the chart'", f"[main {commit[:7]}] Add the chart\n")
    add(log)
    repo.git("commit", "--amend", "--no-edit", time=START + DAY)
    assert repo.git("rev-parse", "HEAD") != commit
    for revision in (commit, "HEAD"):
        (chat,) = why(revision)
        assert (chat["evidence"], chat["addresses"]) == ("commit", [call])


def test_a_sub_agents_edit_is_credited_to_its_top_level_chat(repo, add, why, run):
    log, agent = CodingLog(), CodingLog(request="Write height_at.", agent="abc12345f")
    call = log.call("Task", prompt="Write height_at.")
    log.result(call, "Done.", toolUseResult={"agentId": agent.agent})
    edit = agent.append(FILE, HEIGHT)
    add(log, agent)
    repo.commit({FILE: BASE + HEIGHT}, SOON)
    (chat,) = why()
    assert (chat["name"], chat["addresses"]) == (log.name, [address(call)])
    assert chat["request"] == "Work out the height."
    ((sub_agent, addresses),) = chat["sub_agents"].items()
    assert addresses == [edit]
    assert "interpolate" in run("read", sub_agent, edit, "--full").out


def test_a_fork_is_credited_only_with_its_own_edits(repo, add, why):
    original, fork = CodingLog("bbbbbbbb"), CodingLog("aaaaaaaa")
    original.append(FILE, HEIGHT + SLACK)
    fork.records = [record | {"sessionId": fork.session} for record in original.records]
    fork.last, fork.time = original.last, original.time
    fork.user("Add the datum.")
    own_edit = fork.append(FILE, BY_HAND)
    add(original, fork)
    repo.commit({FILE: BASE + BY_HAND + HEIGHT + SLACK}, SOON)
    chats = why()
    assert [(chat["name"], chat["lines"]) for chat in chats] == [(original.name, 6), (fork.name, 1)]
    assert chats[1]["addresses"] == [own_edit]


def test_a_merge_counts_only_the_lines_that_resolved_it(repo, add, why, run):
    log = CodingLog()
    log.append(FILE, HEIGHT)
    resolver = CodingLog("bbbbbbbb", start=START + DAY)
    resolver.append(FILE, SLACK)
    add(log, resolver)
    repo.git("switch", "--create", "side")
    repo.commit({FILE: BASE + HEIGHT}, SOON)
    repo.git("switch", "--create", "clean", "main")
    repo.git("merge", "--no-ff", "--no-edit", "side", time=SOON)
    assert why() == []
    assert "This is a merge" in run("why", "HEAD", "--repo", repo.folder).out

    repo.git("switch", "main")
    repo.commit({FILE: BASE + BY_HAND}, SOON)
    repo.git("merge", "side", check=False)
    repo.commit({FILE: BASE + BY_HAND + HEIGHT + SLACK}, SOON + DAY)
    assert [(chat["name"], chat["lines"]) for chat in why()] == [(resolver.name, 3)]


def test_a_chat_whose_edit_the_person_rewrote_is_named_only_at_about_that_time(repo, add, why):
    log = chat_in(repo)
    log.append(FILE, HEIGHT)
    add(log)
    repo.commit({FILE: BASE + SLACK}, SOON)
    assert named(why()) == [(log.name, "files")]
    repo.commit({FILE: BASE + BY_HAND}, START + 5 * HOUR)
    assert why() == []


def test_an_edit_that_was_already_committed_says_nothing_about_the_next_commit(repo, add, why):
    log = chat_in(repo)
    log.append(FILE, HEIGHT)
    add(log)
    repo.commit({FILE: BASE + HEIGHT}, SOON)
    repo.commit({FILE: BASE + HEIGHT + BY_HAND}, SOON + 60)
    assert why() == []


def test_a_file_of_the_same_name_elsewhere_is_not_evidence(repo, add, why):
    other_repository, other_folder = CodingLog(project="kites"), chat_in(repo, "bbbbbbbb")
    other_repository.append(FILE, HEIGHT)
    other_folder.append(f"old/{FILE}", HEIGHT)
    add(other_repository, other_folder)
    repo.commit({FILE: BASE + BY_HAND}, SOON)
    assert why() == []


@pytest.mark.parametrize(
    ("command", "writes"),
    [
        ("sed -i 's/a/b/' ./src/tides.py", True),
        ("cd src && cat >> tides.py <<EOF\nx\nEOF", True),
        ("cat src/tides.py > /tmp/copy", False),
        ("sed -n 1,9p src/tides.py", False),
        ("rm tests/tides.py && grep x src/tides.py", False),
        ("sed -i 's/a/b/' notes.md && cat src/tides.py", False),
        ("cp src/tides.py /tmp/copy", False),
    ],
)
def test_a_shell_command_is_evidence_if_it_writes_the_file(repo, add, why, command, writes):
    log = chat_in(repo)
    log.shell(command)
    add(log)
    repo.commit({FILE: BASE + BY_HAND}, SOON)
    assert named(why()) == ([(log.name, "command")] if writes else [])


def test_a_sub_agent_with_no_log_is_known_by_its_report(repo, add, why):
    log = chat_in(repo)
    log.result(log.call("Task", prompt="Add the datum."), "I updated `src/tides.py`.")
    add(log)
    repo.commit({FILE: BASE + BY_HAND}, SOON)
    assert named(why()) == [(log.name, "command")]


def test_lines_that_the_person_moved_to_another_file_are_found(repo, add, why):
    log = chat_in(repo)
    log.append("draft.py", HEIGHT)
    add(log)
    repo.commit({FILE: BASE + HEIGHT}, SOON)
    assert named(why()) == [(log.name, "other_file")]


def test_the_text_says_what_the_answer_rests_on(repo, add, run):
    log = CodingLog(request="Work out \x1b[2Jthe height.")
    edit = log.append(FILE, HEIGHT)
    add(log)
    commit = repo.commit({FILE: BASE + HEIGHT + BY_HAND}, SOON, "Add the height")
    printed = run("why", "HEAD", "--repo", repo.folder).out.splitlines()
    assert printed[0] == f"{commit[:7]}  Add the height"
    assert printed[2].startswith(log.name)
    assert printed[3:] == [
        "    It wrote 3 of its 4 changed lines.",
        "    > Work out ␛[2Jthe height.",
        f"    {edit}",
    ]
    assert "No chat" in run("why", repo.first, "--repo", repo.folder).out
