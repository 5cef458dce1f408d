import msgspec

from fieldterm.chatlog.model import Usage
from fieldterm.chatlog.sources.own import records as r
from tests.chatlog.specimens import Expected


def turn(number, parent, request, reply):
    asked, answered = f"ask{number}", f"say{number}"
    return [
        r.Request(asked, parent, 1_780_000_000 + number, request),
        r.Reply(answered, asked, 1_780_000_000 + number, "elm-1"),
        r.Words(answered, reply),
        r.Replied(answered, usage=Usage(input=100, output=5)),
        r.End(answered, "done"),
    ]


def write(folder, grown):
    said = [(None, "Name a tree", "Elm"), ("say0", "Taller", "Redwood")]
    said += [("say0", "Shorter", "Hazel")] * grown
    lines = [r.Header(r.VERSION, "0123456789abcdef", "orchard", 1_780_000_000)]
    lines += [line for number, words in enumerate(said) for line in turn(number, *words)]
    (folder / r.FOLDER).mkdir(exist_ok=True)
    data = b"".join(msgspec.json.encode(line) + b"\n" for line in lines)
    (folder / r.FOLDER / "document.jsonl").write_bytes(data)
    _, requests, replies = map(list, zip(*said, strict=True))
    return Expected(requests, replies, 100 * len(said), 5 * len(said))
