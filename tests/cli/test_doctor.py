from pathlib import Path

from fieldterm.folders import data_folder
from fieldterm.settings import settings_path


def test_it_names_the_log_file_that_records_a_failure(run):
    data_folder().mkdir(parents=True, exist_ok=True)
    (data_folder() / "archive.db").write_bytes(b"not a database" * 100)
    assert run("list").code == 1
    log = run("doctor", "--json").json["log"]
    assert f"Log file: {log}\n" in run("doctor").out
    assert "The archive failed" in Path(log).read_text()


def test_it_says_what_voice_has_and_lacks_without_failing(run, monkeypatch, tmp_path):
    settings_path().parent.mkdir(parents=True)
    settings_path().write_text('voice_recorder = "no-such-recorder -q"\nvoice_device = "cpu"')
    outcome = run("doctor")
    assert outcome.code == 0 and "Voice: small.en is not installed" in outcome.out
    assert "the command in voice_recorder was not found" in outcome.out

    settings_path().write_text(f'voice_recorder = "cat /dev/zero"\nvoice_model = "{tmp_path}"')
    assert "it has no model.bin" in run("doctor").out
    for name in ("model.bin", "config.json", "tokenizer.json"):
        (tmp_path / name).touch()
    voice = run("doctor", "--json").json["voice"]
    assert voice["at_hand"] and voice["recorders"] == ["cat"]

    settings_path().unlink()
    monkeypatch.setenv("SSH_TTY", "/dev/pts/0")
    assert "Voice: off under plain ssh" in run("doctor").out
