from pathlib import Path

from fieldterm.folders import data_folder


def test_it_names_the_log_file_that_records_a_failure(run):
    data_folder().mkdir(parents=True, exist_ok=True)
    (data_folder() / "archive.db").write_bytes(b"not a database" * 100)
    assert run("list").code == 1
    log = run("doctor", "--json").json["log"]
    assert f"Log file: {log}\n" in run("doctor").out
    assert "The archive failed" in Path(log).read_text()
