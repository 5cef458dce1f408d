import os
import time

import pytest

from fieldterm.agent.repo.access import check_path
from fieldterm.agent.repo.sandbox_rules import hidden_by_profile
from fieldterm.agent.repo.scope import Scope
from fieldterm.errors import FieldtermError
from fieldterm.folders import cache_folder
from fieldterm.sandbox import seatbelt
from fieldterm.sandbox.layout import Needs, kernel_layout
from fieldterm.sandbox.profile_files import choose_profile, load_profile, user_profiles_folder
from fieldterm.sandbox.wrapper import Confinement
from fieldterm.settings import save_setting

RULES = """
[programs]
allow = ["echo", "cat", "git*", "true", "curl"]
deny = ["gitk"]
[paths]
write = ["src"]
deny = ["src/keys"]
"""
CACHE = '[[caches]]\npath = "deps"\nkey_files = ["lock"]\n'


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo a | tee b", "the program tee"),
        ("echo $(/usr/bin/id)", "the program id"),
        ("gitk", "the program gitk"),
        ("true > a", "writing a"),
        ("true 2>> src/../a", "writing a"),
        ("true <> a", "writing a"),
        ("true &> src/link", "writing src/link"),
        ("cat < src/keys", "reading src/keys"),
        ("true < $HOME/.ssh/id", "reading"),
        ("curl --version", "no network"),
        ("echo (", "not understood"),
    ],
)
def test_policy_mode_refuses_with_the_reason(checkout, script, reason):
    (checkout.root / "src/link").symlink_to("../a")
    result = checkout.run(f"true > src/ran; {script}", checkout.profile(RULES))
    assert (result.code, result.mode) == (127, "refused")
    assert reason in result.output
    assert not (checkout.root / "src/ran").exists()


def test_policy_mode_runs_what_it_allows(checkout):
    result = checkout.run("echo a > src/a 2>&1; cat < src/a 2>/dev/null", checkout.profile(RULES))
    assert (result.code, result.output, result.mode) == (0, "a\n", "policy")
    assert checkout.run("true", checkout.profile("[programs]\nallow = []")).code == 127


def test_the_environment_follows_the_profile(checkout, monkeypatch, with_bubblewrap):
    for name in ("APP_A", "APP_KEY", "OTHER"):
        monkeypatch.setenv(name, "1")
    table = '[environment]\nallow = ["PATH", "APP_*"]\ndeny = ["*_KEY"]\nset = { CI = "2" }'
    script = "echo $APP_A/$APP_KEY/$OTHER/$CI"
    assert checkout.run(script, checkout.profile(table)).output == "1//1/2\n"
    assert checkout.run(script, checkout.profile(f'mode = "kernel"\n{table}')).output == "1///2\n"


def test_file_tools_follow_the_profile(checkout):
    scope = Scope(str(checkout.root), write=("**",), sandbox=checkout.profile(RULES))
    assert check_path(scope, "src/a", writing=True) == "src/a"
    assert check_path(scope, "a") == "a"
    for path, writing in (("a", True), ("src/keys/a", False)):
        with pytest.raises(FieldtermError, match="profile does not allow"):
            check_path(scope, path, writing=writing)
    paths = ["a", "src/keys", "src/keys/a", "src/keys.py"]
    assert list(filter(hidden_by_profile(scope), paths)) == ["src/keys", "src/keys/a"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("mod = 1", "unknown field `mod`"),
        ("[paths]\nwrites = []", "unknown field `writes`"),
        ('[paths]\ndeny = ["*.env"]', "paths.deny"),
        ('[network]\nallow = "no"', "Expected `bool`"),
        ("[resources]\nmemory_mb = -1", "memory_mb"),
        ("version = 2", "has version 2"),
        ("mode =", "not valid TOML"),
    ],
)
def test_a_mistake_in_a_profile_runs_nothing(checkout, text, complaint):
    result = checkout.run("true", checkout.profile(text))
    assert result.code == 127
    assert "mine.toml" in result.output
    assert complaint in result.output


def test_a_profile_may_have_a_bom_and_crlf(checkout):
    clean = load_profile(checkout.profile(RULES))
    (user_profiles_folder() / "mine.toml").write_text(RULES, "utf-8-sig", newline="\r\n")
    assert load_profile("mine") == clean


def write_project_rules(checkout, text):
    (checkout.root / ".fieldterm").mkdir(exist_ok=True)
    (checkout.root / ".fieldterm/sandbox.toml").write_text(text)


def test_a_flag_beats_the_project_which_beats_the_user(checkout):
    save_setting("sandbox", "online")
    assert choose_profile(checkout.root).network.allow
    write_project_rules(checkout, '[programs]\ndeny = ["id"]')
    assert choose_profile(checkout.root).network.allow
    assert checkout.run("id").code == 127
    write_project_rules(checkout, 'profile = "read-only"')
    chosen = choose_profile(checkout.root)
    assert (chosen.network.allow, chosen.paths.write) == (False, ())
    assert choose_profile(checkout.root, "online") == load_profile("online")


def test_a_project_cannot_loosen_anything(checkout):
    strict = f'mode = "kernel"\n{RULES}[resources]\ncpu_seconds = 5'
    save_setting("sandbox", checkout.profile(strict))
    write_project_rules(
        checkout,
        f"""
        mode = "off"
        fall_back = true
        programs = {{ allow = ["*"], deny = [] }}
        network = {{ allow = true }}
        paths = {{ read = ["/", "~/.ssh"], write = ["/"], deny = [], protect_git = false }}
        environment = {{ allow = ["*"], set = {{ LD_PRELOAD = "x" }} }}
        resources = {{ cpu_seconds = 0 }}
        {CACHE}""",
    )
    user, chosen = load_profile("mine"), choose_profile(checkout.root)
    for name in ("mode", "fall_back", "programs", "network", "environment", "resources", "caches"):
        assert getattr(chosen, name) == getattr(user, name), name
    layouts = [kernel_layout(profile, checkout.root, "", Needs()) for profile in (user, chosen)]
    assert layouts[0].changes() == layouts[1].changes()


def test_a_link_in_the_checkout_cannot_widen_a_profile(checkout, tmp_path):
    (checkout.root / "build").symlink_to(tmp_path)
    assert (
        "a link out of" in checkout.run("true", checkout.profile('paths.write = ["build"]')).output
    )


@pytest.mark.parametrize("mode", ["policy", "kernel"])
def test_a_cache_is_keyed_by_content(checkout, mode, with_bubblewrap):
    name = checkout.profile(f'mode = "{mode}"\n{CACHE}')
    assert checkout.run("echo 1 > lock; mkdir deps; echo one > deps/a", name).notice == ""
    checkout.run("echo 2 > lock", name)
    checkout.run("rm -r deps", name)
    assert checkout.run("test -e deps", name).code == 1
    assert checkout.run("mkdir deps; false", name).code == 1
    checkout.run("rm -r deps", name)
    assert checkout.run("echo 1 > lock; test -e deps", name).code == 1
    assert checkout.run("cat deps/a", name).output == "one\n"


def test_only_our_own_expired_folders_are_swept(checkout):
    name = checkout.profile(CACHE)
    checkout.run("mkdir deps", name)
    checkout.run("rmdir deps", name)
    store = cache_folder() / "sandbox"
    (store / "theirs").mkdir()
    (store / "theirs.expires").touch()
    for file in store.glob("*.expires"):
        os.utime(file, (0, time.time() - 3600))
    assert checkout.run("test -e deps", name).code == 1
    assert (store / "theirs").exists()


def test_macos_rules_put_each_exception_after_its_folder(checkout):
    root = checkout.root
    layout = kernel_layout(load_profile("workspace"), root, "", Needs())
    rules = seatbelt.command(Confinement(layout, root, network=False))[-1].splitlines()
    assert rules.index(f'(allow file-read-data file-write* (subpath "{root}"))') < rules.index(
        f'(deny file-write* (subpath "{root}/.git/hooks"))'
    )
    assert f'(deny file-write-unlink (literal "{root}/.git"))' in rules
    assert "/dev/null" in rules[-1]
    assert [rule for rule in rules if "network" in rule] == ["(deny network*)"]
