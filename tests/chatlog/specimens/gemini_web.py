from tests.chatlog.sources.chatgpt_builders import save
from tests.chatlog.sources.web_export_builders import activity
from tests.chatlog.specimens import Expected


def write(folder, grown):
    records = [activity("Prompted How hot is cone 6?", "2026-03-01T10:00:00Z", "<p>1222 C.</p>")]
    expected = Expected(["How hot is cone 6?"], ["1222 C."])
    if grown:
        records.insert(0, activity("Prompted And 10?", "2026-03-01T10:01:00Z", "<p>1285 C.</p>"))
        expected.requests.append("And 10?")
        expected.replies.append("1285 C.")
    save(folder / "MyActivity.json", records)
    return expected
