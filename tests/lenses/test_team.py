"""Lenses that one member pushes and another reads."""

import json

import pytest

from fieldterm.chatlog.limits import MAX_COUNT
from fieldterm.chatlog.search import parse_query, search
from fieldterm.chatlog.search.chats import search_chats
from fieldterm.chatlog.store import Archive
from fieldterm.chatlog.team.connection import open_team_archive
from fieldterm.errors import FieldtermError
from fieldterm.folders import data_folder
from fieldterm.lenses.library import Library
from fieldterm.lenses.search import search_chats_and_lenses
from fieldterm.lenses.search.chats import find_chats
from fieldterm.screens.lenses.levels import load_levels
from tests.claude_logs import START, ClaudeLog, address
from tests.lenses.documents import lens
from tests.round_trips import RoundTripProxy

STORY = "series:tides/**@story#story"
PASSWORD = "q7Vx2LmZ9pRt4KwB8n"
PRIVATE = "the harbour master will be replaced by his deputy before the spring tides begin"


class Member:
    """A person with a home of their own. Using one makes theirs the current home."""

    def __init__(self, name, home, run, monkeypatch):
        self.name, self.home = name, home / name
        self._run, self._monkeypatch = run, monkeypatch
        self.home.mkdir()

    def __call__(self, *arguments, code=0):
        self._monkeypatch.setenv("HOME", str(self.home))
        outcome = self._run(*arguments)
        assert outcome.code == code, outcome
        return outcome

    def chat(self, number, request, answer="The change is in place.", project="tides"):
        log = ClaudeLog(f"{number:08x}", project, START + 100 * number)
        log.asked = address(log.user(request))
        log.answered = address(log.reply(answer))
        log.write(self.home)
        self("index")
        return log

    def write(self, chat, name, *blocks):
        path = self.home / "lens.md"
        path.write_text(lens(*blocks))
        self("lens", "write", chat, name, path)

    def push(self, *projects):
        return self("team", "push", *projects, "--yes", "--json").json["lenses"]

    def lenses(self):
        rows = self("lens", "list", "--team", "--json").json
        return {f"{row['chat']}#{row['name']}": (row["person"], row["reasons"]) for row in rows}

    def hits(self, query):
        hits = self("search", "--team", "--json", "--", query).json
        return [(hit["name"], hit["person"]) for hit in hits if "#" in hit["name"]]

    def evidence(self, name):
        """The text that each block of a lens cites, as the viewer finds it."""
        self._monkeypatch.setenv("HOME", str(self.home))
        with open_team_archive() as team:
            top, below, *_ = load_levels(Library(team), name)
            assert not top.stale_reasons
            return [[below.chat.block(each).text for each in cited] for cited in top.cites.values()]


@pytest.fixture
def join(team_database, home, run, monkeypatch):
    def join(name, *projects, role=None):
        member = Member(name, home, run, monkeypatch)
        member("team", "init", team_database.add_member(role or name, *projects))
        return member

    return join


@pytest.fixture
def ann(join):
    return join("ann", "tides", "vault")


@pytest.fixture
def bob(join):
    return join("bob", "tides")


def on_server(team_database):
    return str(team_database.connect().execute("SELECT * FROM lenses").fetchall())


def test_a_pushed_lens_opens_for_another_redacted_and_with_its_evidence(ann, bob, team_database):
    log = ann.chat(1, f"Log in with DB_PASSWORD={PASSWORD} please.", "The gauge is at noon.")
    ann.write(log.name, "gist", (log.asked, f"She gave {PASSWORD}."), (log.answered, "Zenith."))
    ann.write(f"{log.name}#gist", "top", ("lens:gist.b0..lens:gist.b1", "A login."))
    assert ann.push("tides")["sent"] == [f"{log.name}#gist", f"{log.name}#gist#top"]
    assert PASSWORD not in on_server(team_database)

    assert bob.lenses() == {f"{log.name}#gist": ("ann", []), f"{log.name}#gist#top": ("ann", [])}
    assert bob.evidence(f"{log.name}#gist") == [
        ["Log in with DB_PASSWORD=[REDACTED] please."],
        ["The gauge is at noon."],
    ]
    assert bob.evidence(f"{log.name}#gist#top") == [["She gave [REDACTED].", "Zenith."]]
    assert "Zenith." in bob("read", "--team", f"{log.name}#gist").out
    assert "Zenith." in bob("recall", "--team", "zenith").out
    assert bob.hits("zenith") == bob.hits("zenith by:an") == [(f"{log.name}#gist", "ann")]
    assert bob.hits("zenith by:me") == bob.hits("zenith -by:ann") == []
    assert bob("lens", "list", "--json").json == []

    assert ann.push() == {"sent": [], "removed": 0, "held_back": {}}
    ann.write(log.name, "gist", (log.asked, "Nadir."), (log.answered, "Noon."))
    ann.push()
    assert bob.hits("zenith") == [] and bob.hits("nadir")
    assert bob.lenses()[f"{log.name}#gist#top"][1] == ["the text that block 0 cites has changed"]
    ann("lens", "delete", log.name, "gist", "--yes")
    assert ann.push()["removed"] == 2
    assert bob.lenses() == {} and bob.hits("nadir") == []


def test_two_peoples_lenses_of_one_name_keep_their_own_stacks(ann, bob):
    for member in (bob, ann):
        log = member.chat(1, "When is high water?")
        member.write(log.name, "gist", (log.asked, f"By {member.name}."))
        member.write(f"{log.name}#gist", "top", ("lens:gist.b0", "Shorter."))
        member.push("tides")
    assert ann.evidence(f"{log.name}#gist#top") == [["By bob."]]
    assert ann.evidence(f"{log.name}#gist-by-ann#top") == [["By ann."]]

    bob("team", "keep", log.name)
    assert ann.lenses() == {}


def test_a_story_keeps_the_members_that_it_had_for_its_author(ann, bob):
    ann.chat(1, "Please draw the buoys by name.", "The program can now draw the buoys by name.")
    bob.chat(2, "Please sort the charts by age.", "The program can now sort the charts by age.")
    ann.chat(3, "Please list the eddies by size.", "The program can now list the eddies by size.")
    bob.push("tides")
    ann("lens", "story", "tides")
    assert STORY in ann.push("tides")["sent"]
    cited = str(bob.evidence(STORY))
    assert "buoys" in cited and "eddies" in cited and "charts" not in cited

    bob("lens", "story", "tides")
    bob.push()
    anns, bobs = (f"series:by:{name}:tides/**@story#story" for name in ("ann", "bob"))
    assert f"{anns}\n  {bobs}" in bob("read", "--team", STORY, code=1).err
    assert "charts" in str(ann.evidence(bobs)) and str(ann.evidence(anns)) == cited
    assert (anns, "ann") in bob.hits("eddies")


@pytest.mark.parametrize("withdraw", [("team", "keep"), ("forget", "--yes")])
def test_a_series_lens_goes_with_any_of_its_chats(ann, bob, team_database, withdraw):
    first, middle, last = (ann.chat(n, text) for n, text in enumerate(["Fog.", "Mutiny.", "Ice."]))
    ann.write("series:tides/*", "all", (f"{first.asked}..{last.answered}", "Fog, mutiny, ice."))
    ann.push("tides")
    assert bob.hits("mutiny")

    ann(*withdraw, middle.name)
    assert on_server(team_database) == "[]" and bob.hits("mutiny") == []
    # Its range still resolves.
    assert list(ann.push()["held_back"]) == ["series:tides/*#all"]
    assert on_server(team_database) == "[]"


def test_a_lens_reaches_only_those_who_read_all_of_its_chats(ann, bob, team_database):
    tides, vault = ann.chat(1, "Fog."), ann.chat(2, "Gold.", project="vault")
    diary = ann.chat(3, "Dear diary.", project="diary")
    ann.write("series:{tides,vault}/*", "both", (f"{tides.asked}..{vault.asked}", "Fog, gold."))
    ann.write(vault.name, "gist", (vault.asked, "Bullion."))
    ann.write(diary.name, "gist", (diary.asked, "Confessions."))
    report = ann.push("tides", "vault")
    assert report["sent"] == [f"{vault.name}#gist"]
    assert list(report["held_back"]) == ["series:{tides,vault}/*#both"]
    assert bob.lenses() == {} and bob.hits("bullion") == [] and ann.hits("bullion")

    team_database.connect().execute("UPDATE chats SET project = 'tides'")
    assert on_server(team_database) == "[]"


def test_text_of_another_chat_is_held_back_even_once_that_is_forgotten(ann, team_database):
    log = ann.chat(1, "When is high water?", "At noon, says `tides.py`.")
    diary = ann.chat(2, f"I hear that {PRIVATE}.", project="diary")
    ann.write(log.name, "prose", (log.asked, f"Also, {PRIVATE}."))
    ann.write(log.name, "quote", (log.asked, 'Someone said "his deputy".'))
    ann.write(f"{log.name}#prose", "top", ("lens:prose.b0", "A deputy."))
    honest = "She asked about high water, and after a while `tides.py` gave her 1 good answer."
    ann.write(log.name, "honest", (log.asked, honest))
    ann.chat(3, f"Save this lens:\n{lens((log.asked, honest))}", project="diary")
    held_back = {
        f"{log.name}#prose": "block 0 repeats the words of another chat",
        f"{log.name}#quote": "block 0 has a quotation, code or a path that its chat does not",
        f"{log.name}#prose#top": "it is over a lens that is not pushed",
    }
    assert ann.push("tides") == {
        "sent": [f"{log.name}#honest"],
        "removed": 0,
        "held_back": held_back,
    }
    ann("forget", diary.name, "--yes")
    assert ann.push()["held_back"] == held_back
    assert "deputy" not in on_server(team_database)

    ann.write(log.name, "quote", (log.asked, 'She said "high water".'))
    assert ann.push()["sent"] == [f"{log.name}#quote"]


def test_two_machines_neither_remove_nor_undo_each_others_lenses(ann, join):
    desktop = join("desktop", role="ann")
    for machine in (ann, desktop):
        log = machine.chat(1, "When is high water?")
        machine.write(log.name, "gist", (log.asked, f"From {machine.name}."))
        machine.write(log.name, machine.name, (log.asked, "Mine."))
        machine.push("tides")
    assert ann.push() == desktop.push() == {"sent": [], "removed": 0, "held_back": {}}
    assert len(ann.lenses()) == 3
    assert "From desktop." in ann("lens", "read", "--team", log.name, "gist").out


def test_lenses_add_no_round_trip_to_a_search(ann, team_database):
    for number in range(3):
        log = ann.chat(number, "When is high water?")
        ann.write(log.name, "gist", (log.asked, "High water is at the zenith."))
    ann.push("tides")
    with RoundTripProxy(str(team_database.server.socket)) as proxy:
        url = f"postgresql://ann@127.0.0.1:{proxy.port}/{team_database.name}?sslmode=disable"
        with Archive.open_team(url) as team:
            query = parse_query("water")
            assert len(search_chats_and_lenses(team, query)) == 6  # This fills the local index.
            for with_lenses, without in (
                (search_chats_and_lenses, search),
                (find_chats, search_chats),
            ):
                without(team, query, 20)
                with proxy.counting() as plain:
                    without(team, query, 20)
                with proxy.counting() as traffic:
                    with_lenses(team, query, 20)
                assert 0 < traffic.round_trips <= plain.round_trips <= 4

    index_file = data_folder() / "team-lens-index.db"
    assert index_file.exists()
    ann("team", "leave")
    assert not index_file.exists()


def test_a_push_with_nothing_new_does_not_connect(ann, team_database):
    log = ann.chat(1, "When is high water?")
    ann.write(log.name, "gist", (log.asked, "Tides."))
    ann.push("tides")
    team_database.server.execute(f"ALTER DATABASE {team_database.name} ALLOW_CONNECTIONS false")
    assert ann.push()["sent"] == []
    ann.write(log.name, "gist", (log.asked, "Water."))
    ann("team", "push", code=1)
    team_database.server.execute(f"ALTER DATABASE {team_database.name} ALLOW_CONNECTIONS true")
    assert ann.push()["sent"] == [f"{log.name}#gist"]


def test_the_teams_lenses_cannot_be_written_to(ann):
    log = ann.chat(1, "When is high water?")
    ann.push("tides")
    with open_team_archive() as team, pytest.raises(FieldtermError, match="can only be read"):
        Library(team).save(team.load(team.find(log.name).id), "gist", lens((log.asked, "Tides.")))
    with Archive.open() as local:
        assert Library(local).lenses() == []


def test_a_teammates_odd_rows_break_no_list_or_search(ann, bob, team_database):
    log = ann.chat(1, "When is high water?")
    ann.write(log.name, "gist", (log.asked, "Zenith."))
    ann.push("tides")
    team_database.add_member("m\x1b[2J #@:", "tides")
    db = team_database.connect("m\x1b[2J #@:")
    [(chat,)] = db.execute("SELECT id FROM chats")
    fine = lens((log.asked, "Zenith \x1b]0;title\x07 [bold]"))
    late = json.dumps({"written": MAX_COUNT, "extent": {"end": "", "blocks": -1}})
    for root, over, name, markup, record in [
        (chat, chat, "gist", fine, "{}"),
        (chat, chat, "newer", fine, '{"version": 99}'),
        (chat, chat, "broken", "<<you>>\n<<source:..,.b>>\nZenith ![](ai4img:../x)", "[" * 9999),
        (chat, chat, "late", fine, late),
        (chat, chat, "empty", "", ""),
        (chat, f"{chat}#missing", "orphan", fine, "{}"),
        (chat, chat + "#a" * 5000, "deep", fine, "{}"),
        ("/etc/passwd", "/etc/passwd", "stray", fine, "{}"),
        ("series:{[\x1b@x", "series:{[\x1b@x", "glob", fine, "{}"),
    ]:  # fmt: skip
        [(key,)] = db.execute(
            "INSERT INTO lenses VALUES ('tides', DEFAULT, md5(%s), %s, %s, %s, %s, %s, '', '', 0)"
            " RETURNING key",
            [f"{over}#{name}", root, over, name, markup, record],
        )
        db.execute(
            "INSERT INTO lens_members VALUES ('tides', DEFAULT, %s, 0, %s, 'ann')", [key, chat]
        )

    listed = bob.lenses()
    assert listed[f"{log.name}#gist"] == ("ann", [])
    assert "upgrade fieldterm" in listed[f"{log.name}#newer"][1][0]
    assert not any(word in name for name in listed for word in ("orphan", "deep", "stray"))
    assert (f"{log.name}#gist", "ann") in bob.hits("zenith")
    for command in (
        ("lens", "list"), ("search", "zenith"), ("search", "--chats", "zenith"),
        ("recall", "zenith"),
        *(("read", f"{log.name}#{name}") for name in ("broken", "late", "empty")),
    ):  # fmt: skip
        outcome = bob(*command, "--team")
        assert "\x1b" not in outcome.out + outcome.err, command
