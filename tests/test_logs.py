import logging

from fieldterm.cli import list as list_command
from fieldterm.logs import log_path, logger
from tests.claude_logs import ClaudeLog


def test_a_crash_is_logged_privately_with_its_stack_and_no_chat_text(home, run, monkeypatch):
    def crash(arguments):
        words = "my private words"
        raise ValueError(words)

    monkeypatch.setattr(list_command, "run", crash)
    assert run("list").code == 1
    logged = log_path().read_text()
    assert "in crash" in logged and "ValueError" in logged
    assert "private words" not in logged
    assert log_path().stat().st_mode & 0o077 == 0


def test_indexing_and_searching_log_no_chat_text(home, run):
    log = ClaudeLog()
    log.turn("quinces", "Ripe medlars.")
    log.write(home, log.data() + b"damsons, not JSON\n")
    assert run("index").code == run("search", "quinces").code == 0
    logger().info("the end")
    logged = log_path().read_text()
    assert not any(word in logged for word in ("quinces", "medlars", "damsons"))


def test_other_libraries_records_stay_out():
    logger().info("ours")
    logging.getLogger("LiteLLM").error("a prompt")
    assert "ours" in log_path().read_text() and "a prompt" not in log_path().read_text()


def test_a_log_that_cannot_be_written_is_no_error(capsys):
    log_path().mkdir(parents=True)
    logger().info("lost")
    assert capsys.readouterr().err == ""
