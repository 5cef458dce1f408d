"""`ProjectStore`, on each back end."""

import pytest
from msgspec.structs import replace

from fieldterm.chatlog.store.project_records import Placement, WorkingFolder
from fieldterm.chatlog.store.queries import ChatFilter, NameFilter
from tests.chatlog.store.coding_logs import DAY, FOLDER
from tests.claude_logs import START, ClaudeLog

CLONE = WorkingFolder(key="pier:/c", host="pier", path="/c", name="c", created=START + 20 * DAY)


@pytest.fixture
def projects(store):
    return store.projects


def test_indexed_chats_are_placed_by_their_folder(projects, coding):
    placement = Placement("tides", FOLDER, ("tides",))
    assert projects.placements() == {FOLDER: placement}
    assert projects.placements_of_chats([coding.moon, "none"]) == {coding.moon: placement}
    assert projects.folders_of_chats(coding) == dict.fromkeys(coding, FOLDER)
    assert sorted(projects.chats_in(FOLDER)) == sorted(coding)
    (folder,) = projects.folders()
    assert (folder.path, folder.host, folder.created) == (FOLDER, "", START + 1)
    assert folder.evidence == projects.evidence_of_folder(FOLDER)
    by_chat = projects.evidence_of_chats([coding.gauge])
    assert ("commit", "abc1234") in by_chat[coding.gauge] <= folder.evidence

    moved = Placement("tides", "/home", ("ebb", "tides"))
    projects.set_placements({FOLDER: moved, "/none": moved})
    assert projects.placements() == {FOLDER: moved}


def test_a_folder_starts_with_its_first_chat_and_goes_with_its_last(projects, coding):
    gauge, moon, agent = coding
    projects.remove_chats([gauge])
    assert [folder.created for folder in projects.folders()] == [START + 10 * DAY + 1]
    projects.remove_chats([moon, agent])
    assert (projects.folders(), projects.evidence_of_folder(FOLDER)) == ([], set())

    earlier = replace(CLONE, created=START)
    assert projects.add_chats(CLONE, [moon])
    assert not projects.add_chats(CLONE, [moon, agent])
    assert projects.add_chats(earlier, [gauge])
    assert projects.folders() == [earlier]
    assert projects.placements() == projects.placements_of_chats(coding) == {}


def test_a_folders_evidence_changes(projects, coding):
    before = projects.evidence_of_folder(FOLDER)
    added, removed = {("path", "a/b.py"), ("branch", "main")}, {("branch", "fix/gauge")}
    projects.change_evidence(FOLDER, added, removed)
    assert projects.evidence_of_folder(FOLDER) == (before | added) - removed != before | added


def test_evidence_is_looked_for_in_other_projects_by_its_ending(projects, coding, add):
    assert not projects.is_seen_in_other_project(FOLDER, ["lib/gauge.py"])
    other = ClaudeLog("cccccccc", project="orchard")
    other.turn("Prune the trees.")
    add(other)
    assert projects.is_seen_in_other_project("/home/someone/orchard", ["lib/gauge.py"])
    assert not projects.is_seen_in_other_project("/home/someone/orchard", ["auge.py"])
    assert not projects.is_seen_in_other_project(FOLDER, ["lib/gauge.py"])


# On a server, a chat's project is the one that it was pushed to, which has only one name.
@pytest.mark.parametrize("archive", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("EBB", ["moon"]),  # One folder's present name, and the other's earlier one.
        ("ebb-flow", ["gauge"]),
        ("neap", ["gauge"]),  # An earlier name, which also begins the other folder's.
        ("nea", ["gauge", "moon"]),
        ("tides", ["agent"]),  # Its reader's name for each chat, which one still has.
        ("tid", ["agent", "gauge", "moon"]),
        ("spring", []),
    ],
)
def test_a_filter_prefers_a_present_name_then_an_earlier_one_then_a_prefix(
    store, projects, coding, name, expected
):
    projects.remove_chats([coding.moon, coding.agent])
    projects.add_chats(CLONE, [coding.moon])
    projects.set_placements(
        {
            FOLDER: Placement("ebb-flow", FOLDER, ("ebb", "neap", "ebb-flow")),
            CLONE.key: Placement("ebb", CLONE.path, ("neaps", "ebb")),
        }
    )

    def found(names):
        return set(store.chats.ids_matching(ChatFilter(projects=names)))

    chat_ids = {getattr(coding, chat) for chat in expected}
    assert found(NameFilter([name])) == chat_ids
    assert found(NameFilter(excluded=[name])) == set(coding) - chat_ids
