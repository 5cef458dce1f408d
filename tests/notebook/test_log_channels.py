"""A box's `log`: selectors, sinks, muting, notices, and `fieldterm engine log`."""

from fieldterm.notebook.kernel.log_channels import Log
from fieldterm.notebook.runs import journal
from fieldterm.notebook.runs.event_log import EventLog, NoticeLimiter, read_events


def test_muting_affects_only_what_is_printed(capsys):
    sent, heard = [], []
    log = Log(sent.append)
    log.mute("retry,net; db")
    with log.sink(lambda event: (heard.append(event.message), log("echo", "db,net")), "net"):
        log("one", "net, retry, slow")
        log("two", "net")
        log("three", "network")
    log("four", "net,db")
    assert capsys.readouterr().out == "[net] two\n[network] three\n"
    assert heard == ["one", "two"]
    assert [message["log"] for message in sent] == ["one", "echo", "two", "echo", "three", "four"]


def test_notices_are_limited():
    limiter = NoticeLimiter()
    events = [("a", False, 0), ("b", False, 4.9), ("c", True, 4.9), ("c", True, 19.8)]
    events += [("b", False, 10), ("a", False, 15), ("c", True, 20)]
    assert [limiter.allows(*event) for event in events] == [1, 0, 1, 0, 1, 1, 1]


def test_only_events_for_the_person_are_announced_and_the_log_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "MAX_BYTES", 500)
    notices = []
    events = EventLog(tmp_path, lambda text: text.replace("key", "***"), notices.append)
    for number in range(100):
        events.add(str(number), ["error"])
    events.add("a key", ["notice"])
    assert notices == ["a ***"]
    kept = [event.message for event in read_events(tmp_path)]
    assert len(kept) < 25 and kept[-2:] == ["99", "a ***"]


def test_the_command_prints_what_a_box_logged(boxes, run):
    boxes.new("a", "log('High water', 'tide,notice')\nlog('Calm', 'wind')")
    assert run("box", "run", "a", "--doc", boxes.folder).code == 0
    assert run("engine", "log", "--doc", boxes.folder).out.endswith("  [wind] Calm\n")
    (event,) = run("engine", "log", "--doc", boxes.folder, "--tags", "tide", "--json").json
    assert (event["message"], event["tags"]) == ("High water", ["notice", "tide"])
