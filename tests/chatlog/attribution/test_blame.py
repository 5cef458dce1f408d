"""`blame` gives each line its commit, its edit and its request."""

import pytest

from tests.chatlog.attribution.history import BASE, BY_HAND, DAY, HEIGHT, SLACK, CodingLog
from tests.claude_logs import START, address

FILE = "src/tides.py"
SOON = START + 600


@pytest.fixture
def blame(run, repo):
    def blame(*arguments):
        outcome = run("blame", *(arguments or [FILE]), "--repo", repo.folder, "--json")
        assert outcome.code == 0, outcome.err
        return outcome.json

    return blame


def column(lines, key):
    return [line[key] for line in lines]


def test_each_line_has_its_commit_its_edit_and_its_request(repo, add, blame):
    log = CodingLog()
    height = log.append(FILE, HEIGHT)
    log.user("Now find slack water.")
    log.reply("Shall I add a function?")
    log.user("Yes, do it!")
    slack = log.append(FILE, SLACK)
    add(log)
    text = BASE + HEIGHT + BY_HAND + SLACK
    commit = repo.commit({FILE: text}, SOON)
    lines = blame()
    assert column(lines, "text") == text.splitlines()
    assert column(lines, "commit") == [repo.first, *[commit] * 7]
    assert column(lines, "address") == [None, *[height] * 3, None, *[slack] * 3]
    assert column(lines, "request")[3:6] == ["Work out the height.", None, "Now find slack water."]
    assert blame(FILE, "-L", "4,6") == lines[3:6]
    assert blame(FILE, "-L", "8,99") == lines[7:]
    assert column(blame(FILE, "--rev", "HEAD~1"), "commit") == [repo.first]


def test_short_and_repeated_lines_follow_their_neighbours(repo, add, blame):
    def function(name):
        return f"func {name}(table Table) error {{\n\tcheck(table)\n\treturn nil\n}}\n\n"

    log = CodingLog()
    first, second = (log.append(FILE, function(name)) for name in ("highWater", "lowWater"))
    add(log)
    text = BASE + function("highWater") + function("lowWater") + function("byHand")
    repo.commit({FILE: text}, SOON)
    assert column(blame(), "address") == [None, *[first] * 5, *[second] * 5, *[None] * 5]


def test_a_line_belongs_to_the_edit_that_its_commit_holds(repo, add, blame):
    logs = [CodingLog(str(number) * 8, start=START + (number - 1) * 9 * DAY) for number in range(3)]
    for log in logs:
        log.append(FILE, HEIGHT)
    add(*logs)
    repo.commit({FILE: BASE + HEIGHT}, SOON)
    assert column(blame(), "name") == [None, *[logs[1].name] * 3]


def test_lines_keep_their_chat_through_a_rename(repo, add, blame):
    log = CodingLog()
    edit = log.append(FILE, HEIGHT)
    add(log)
    repo.commit({FILE: BASE + HEIGHT}, SOON)
    repo.git("mv", FILE, "marée.py")
    repo.commit({}, START + 30 * DAY)
    assert column(blame("marée.py"), "address") == [None, *[edit] * 3]


def test_uncommitted_lines_and_new_files_have_a_chat_but_no_commit(repo, add, blame):
    log = CodingLog()
    changed, created = log.append(FILE, HEIGHT), log.edit("new.py", "", SLACK)
    add(log)
    repo.write({FILE: (BY_HAND + BASE + HEIGHT).replace("\n", "\r\n"), "new.py": SLACK})
    lines = blame()
    assert column(lines, "commit") == [None, repo.first, None, None, None]
    assert column(lines, "address") == [None, None, *[changed] * 3]
    assert column(blame("new.py"), "address") == [created] * 3


def test_a_sub_agents_line_names_both_chats(repo, add, blame):
    log, agent = CodingLog(), CodingLog(request="Write height_at.", agent="abc12345f")
    call = log.call("Task", prompt="Write height_at.")
    log.result(call, "Done.", toolUseResult={"agentId": agent.agent})
    edit = agent.append(FILE, HEIGHT)
    add(log, agent)
    repo.commit({FILE: BASE + HEIGHT}, SOON)
    line = blame()[1]
    assert (line["name"], line["address"]) == (log.name, address(call))
    assert (line["request"], line["sub_agent_address"]) == ("Work out the height.", edit)


def test_the_text_heads_each_run_and_a_path_starts_at_the_current_folder(
    repo, add, run, monkeypatch
):
    log = CodingLog()
    edit = log.append(FILE, HEIGHT)
    add(log)
    commit = repo.commit({FILE: BASE + HEIGHT}, SOON)
    monkeypatch.chdir(repo.folder / "src")
    assert run("blame", "tides.py", "-L", "1,2").out.splitlines() == [
        "No chat",
        f"1 │ {BASE.strip()}",
        "",
        f"{log.name}  {edit}  commit {commit[:7]}",
        "> Work out the height.",
        "2 │ def height_at(table, minute):",
    ]
