"""What the agent reads besides chats: sandbox profiles, commands, mail, times and memory."""

import shutil
import time
from contextlib import contextmanager, suppress

import msgspec

from fieldterm.agent.mail.inbox import Inbox
from fieldterm.agent.mail.message import Message
from fieldterm.agent.memory.fact import Fact, checked_text, format_fact
from fieldterm.agent.memory.folder import DELETIONS, FactFolder
from fieldterm.agent.schedule.records import Scheduled, ScheduleStore
from fieldterm.agent.schedule.times import due_time, format_interval, format_time
from fieldterm.errors import FieldtermError
from fieldterm.sandbox import shell_syntax
from fieldterm.sandbox.profile_files import PROJECT_FILE, choose_profile
from fieldterm.sandbox.real_paths import real_paths
from fieldterm.settings import read_toml
from tests.fuzz.mutation import FLOATS, NUMBERS, as_bytes, spoil_decoded, spoil_text
from tests.fuzz.readers import spoil_content

PROFILE = """version = 1
profile = "workspace"
mode = "policy"
programs = {allow = ["git", "py*"], deny = ["curl"]}
environment = {allow = ["LC_*"], set = {TIDE = "low"}}
resources = {memory_mb = 512, cpu_seconds = 9}
caches = [{path = "build", key_files = ["a.lock"], days = 1.5}]
[paths]
read = ["~/charts", "./docs/notes"]
write = ["./build/out"]
deny = ["~/.ssh", "./private/keys"]
"""
TOML_WORDS = ("\\u0000", "\\ud800", "\\n", "~x", "../", "a/", "a.", "inf", "{a=", "1979-05-27")
COMMAND = "f() { a && X=1 git commit -m \"$(cat <<E\nb\nE\n)\" | tee -a c 2>&1; }; sh -c 'f `ls`'"
SHELL_WORDS = ("$(", "${", "<(", "$'\\x", "<<E\n", "eval ", "env ", "sudo ", "&&", ";", "if ")
TIMES = ("17:30", "2031-05-04T17:30", "2031-05-04 17:30:00.5+02:00", "2031-W05-4", "0001-01-01")
YAML_WORDS = ("&a ", "*a", "!!binary ", "? ", "- ", "\\U00110000", "\\ud800", "\\x", "---\n")


@contextmanager
def profiles(folder):
    (path := folder / PROJECT_FILE).parent.mkdir()

    def attempt(random):
        path.write_bytes(as_bytes(spoil_text(random, PROFILE, TOML_WORDS)))
        with suppress(FieldtermError):
            read_toml(path)  # The user's own files have no limit on their size.
            profile = choose_profile(folder)
            real_paths(profile.paths.read + profile.paths.write + profile.paths.deny)

    yield attempt


@contextmanager
def commands(folder):
    """The commands are parsed, and never run."""
    yield lambda random: shell_syntax.parse(spoil_decoded(random, COMMAND, SHELL_WORDS))


@contextmanager
def mail(folder):
    inbox, forwarded = Inbox("harbour"), Inbox("quay")
    inbox.add(Message(id="m1", sender="quay", to="harbour", text="Low water.", time=1e9))
    (name,) = inbox.names()
    stored = (inbox.folder / name).read_bytes()

    def attempt(random):
        (inbox.folder / name).write_bytes(spoil_content(random, stored))
        for message in inbox.messages():
            shutil.rmtree(forwarded.folder, ignore_errors=True)
            with suppress(FieldtermError):
                forwarded.add(message)
                assert forwarded.messages() == [message]

    yield attempt


@contextmanager
def schedules(folder):
    store = ScheduleStore(folder)
    record = Scheduled(id="s00000a", owner="o", chat="c", text="Look.", due=1e9, every=3600)
    store.write(record)
    (path,) = folder.rglob("s00000a.json")
    now = time.mktime((2031, 1, 1, 12, 0, 0, 0, 0, -1))

    def attempt(random):
        at = random.choice(("", spoil_text(random, random.choice(TIMES), ("Z", "+23:59", "24"))))
        delay = None if at else random.choice(NUMBERS[:-1] + FLOATS)
        with suppress(FieldtermError):
            format_time(due_time(now, delay, at, None))
        path.write_bytes(spoil_content(random, msgspec.json.encode(record)))
        for read in store.read().records:
            format_time(read.due)
            format_interval(read.due - now)
            read.next_due(now)

    yield attempt


@contextmanager
def memory(folder):
    facts = FactFolder(folder)
    fact = Fact(text="Tides are in metres.", sources=("a t-1.b0",), replaces=("Feet.",))
    path = facts.path / f"{facts.add(fact).id}.md"

    def attempt(random):
        path.write_bytes(as_bytes(spoil_text(random, format_fact(fact), YAML_WORDS)))
        (facts.path / DELETIONS).write_bytes(as_bytes(spoil_text(random, "0002-ab12 00ff\n")))
        for read in facts.facts():
            assert checked_text(read.text) == read.text
            format_fact(read).encode()

    yield attempt
