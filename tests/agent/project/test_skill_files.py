import subprocess
from pathlib import Path

import pytest

from fieldterm.agent.customization.skills.catalog import (
    import_skill,
    load_catalog,
    user_skills_folder,
)
from fieldterm.agent.customization.skills.expansion import expand
from fieldterm.agent.customization.skills.tool_rules import denial_patterns, grant_patterns
from fieldterm.agent.customization.skills.touched import matches_any
from fieldterm.agent.project.consent import consent_path, give_consent, has_consent
from fieldterm.errors import FieldtermError
from tests.agent.project.helpers import write, write_skill


def test_every_folder_is_read_and_the_first_of_a_name_wins(checkout):
    foreign = [".agents/skills", ".claude/skills", ".github/skills", ".codex/skills"]
    for number, folder in enumerate([".fieldterm/skills", *foreign]):
        checkout.skill(f"project{number}", folder=folder)
        checkout.skill("shared", f"From {folder}", folder=folder)
    for number, folder in enumerate([*foreign, ".copilot/skills"]):
        write_skill(Path.home() / folder, f"user{number}")
    write_skill(user_skills_folder(), "shared", "Mine")
    checkout.write(".claude/commands/ship.md", "# Ship the release\nSteps.")

    catalog = load_catalog(checkout.root, "read")
    assert len(catalog.skills) == 12 and len(catalog.shadowed) == 5 and not catalog.problems
    assert catalog.skills["shared"].body == "From .fieldterm/skills"
    assert catalog.skills["ship"].description == "Ship the release"
    assert set(load_catalog(checkout.root, "deny").skills) == {"project0", "shared"}
    assert [skill.body for skill in load_catalog(None, "read").skills.values()] == ["Mine"]

    asking = load_catalog(checkout.root, "ask")
    assert set(asking.skills) == {"project0", "shared"}
    give_consent(asking.unconfirmed[0].file)
    assert "project1" in load_catalog(checkout.root, "ask").skills


def test_front_matter_is_read_as_people_write_it(checkout):
    path = checkout.skill(
        "folder",
        description=">\n  Two\n  lines " + "x" * 2000,
        argument_hint="[file]",
        allowed_tools="Read, Bash(git log:*) Grep",
        paths="src/*.{c,h}, docs/",
        user_invocable="False",
        colour="red",
    )
    text = path.read_text().replace("---\n", "---\nname: no\n", 1)
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    skill = load_catalog(checkout.root, "read").skills["no"]
    assert skill.description.startswith("Two lines x") and len(skill.description) <= 1024
    assert (skill.argument_hint, skill.for_person, skill.body) == ("[file]", False, "Do it.")
    assert skill.allowed_tools == ("Read", "Bash(git log:*)", "Grep")
    assert skill.paths == ("src/*.{c,h}", "docs/")
    assert "'colour' is not used" in skill.notes


@pytest.mark.parametrize(
    ("front_matter", "problem"),
    [
        ("name: a\n\tb: c", "line 3 is not YAML"),
        ("- a", "key: value"),
        ("description: [a]", "description must be text"),
        ("disable-model-invocation: ture", "must be true or false"),
        ("paths: {a: b}", "a list of texts"),
        ("a: " + "[" * 3000, "not YAML"),
    ],
    ids=range(6),
)
def test_a_broken_skill_is_named_and_the_others_stay(checkout, front_matter, problem):
    checkout.skill("good")
    path = checkout.write(".claude/skills/bad/SKILL.md", f"---\n{front_matter}\n---\nBody")
    catalog = load_catalog(checkout.root, "read")
    assert list(catalog.skills) == ["good"]
    assert str(path) in catalog.problems[0] and problem in catalog.problems[0]


def test_a_checkouts_skill_cannot_be_a_link_out_of_it(checkout, tmp_path):
    write_skill(tmp_path / "elsewhere", "private")
    (checkout.root / ".claude").mkdir()
    (checkout.root / ".claude/skills").symlink_to(tmp_path / "elsewhere")
    catalog = load_catalog(checkout.root, "read")
    assert not catalog.skills and "leads out" in catalog.problems[0]


def test_import_copies_no_link_and_no_untrusted_command(checkout, tmp_path):
    path = checkout.skill("report", "!`date`")
    write(path.parent / "notes/style.md", "Be brief.")
    (path.parent / "leak").symlink_to(write(tmp_path / "private", "private"))
    skill = load_catalog(checkout.root, "read").skills["report"]
    with pytest.raises(FieldtermError, match="/trust report"):
        import_skill(skill)
    give_consent(skill.file)
    copy = import_skill(skill)
    assert sorted(each.name for each in copy.rglob("*")) == ["SKILL.md", "notes", "style.md"]
    with pytest.raises(FieldtermError, match="already exists"):
        import_skill(skill)

    consent_path().write_text("{")
    assert not has_consent(skill.file)


async def shell(command):
    done = subprocess.run(["sh", "-c", command], capture_output=True, text=True, check=True)
    return done.stdout


@pytest.mark.parametrize(
    ("body", "arguments", "expected"),
    [
        ("$1, $0 ($ARGUMENTS) $ARGUMENTS[1] $5", 'a "b c"', 'b c, a (a "b c") b c $5'),
        ("Fix it.", "don't", "Fix it.\n\nARGUMENTS: don't"),
        ("${CLAUDE_SKILL_DIR} ${CLAUDE_NONE} $HOME", "", "/skill ${CLAUDE_NONE} $HOME"),
        ("Is: !`printf '$ARGUMENT'`; wow!`code`", "", "Is: $ARGUMENT; wow!`code`"),
        ("Say $ARGUMENTS", "!`echo no` $0", "Say !`echo no` $0"),
        ("!`printf %s $0`", "'$(echo no); x'", "$(echo no); x"),
        ('!`printf %s "$0"`', "plain", "plain"),
    ],
)
async def test_a_body_is_filled_in_once(body, arguments, expected):
    assert await expand(body, arguments, {"CLAUDE_SKILL_DIR": "/skill"}, shell) == expected


async def test_an_argument_is_never_shell_code():
    assert (await expand('!`echo "$0"`', "'$(echo no)'", {}, shell)).startswith("[Not run")


def test_rules_use_our_names_and_err_on_the_safe_side():
    rules = ["Bash(git log:*)", "Write(docs/**)", "Read", "mcp__a__*"]
    commands = ["bash(git log)", "bash(git log *)"]
    assert grant_patterns(rules) == [*commands, "repo.read", "mcp__a__*"]
    assert denial_patterns(rules) == [*commands, "repo.write", "repo.read", "mcp__a__*"]


@pytest.mark.parametrize(
    ("glob", "matches"),
    [
        ("*.h", True),
        ("src/**/*.{c,h}", True),
        ("src/", True),
        ("src/*.h", False),
        ("{1..9999}", False),
    ],
)
def test_paths(glob, matches):
    assert matches_any([glob], Path("/root"), ["/root/src/a/b.h"]) == matches
