import pytest

from tests.lenses.documents import Documents, lens


@pytest.fixture
def file(archive, tmp_path):
    turn = "<<you>>\nRun the tests.\n<<ai>>\nThree of the tests failed, because the disk was full."
    Documents(archive, tmp_path / "documents").write("kites", turn)
    path = tmp_path / "lens.md"
    path.write_text(
        lens(("t-1.b1", "A full disk broke three tests."), ("t-1.b1", "The tests passed."))
    )
    return path


def test_a_false_sentence_is_a_warning_with_its_passage(run, file, claims_model):
    outcome = run("lens", "check", "kites", file, "--claims", "--json")
    assert (outcome.code, outcome.json["ok"], outcome.json["ungrounded"]) == (0, True, [])
    assert outcome.json["unsupported"] == [{"block": 1, "text": "The tests passed."}]
    assert "in t-1.b1: Three of the tests failed" in outcome.err


def test_nothing_is_downloaded_without_consent(run, file, home):
    outcome = run("lens", "check", "kites", file, "--claims")
    assert outcome.code == 1 and "--yes" in outcome.err and "Downloading" not in outcome.err
    assert not list(home.rglob("models--*"))
