from tests.chatlog.specimens import Expected

EDIT = "trees.txt\n```\n<<<<<<< SEARCH\nelm\n=======\noak\n>>>>>>> REPLACE\n```"


def header(time="2026-03-01 09:00:00"):
    banner = notes("aider", "Model: elm-1 with diff edit format")
    return f"\n# aider chat started at {time}\n\n{banner}"


def notes(*lines):
    return "".join(f"> {line}  \n" for line in lines)


def prompt(text):
    return "\n" + "".join(f"#### {line}  \n" for line in text.split("\n"))


def reply(text, tokens="100 sent, 5 received."):
    return f"\n{text}\n\n" + notes(f"Tokens: {tokens}")


def write_history(folder, *pieces):
    folder.mkdir(parents=True, exist_ok=True)
    (path := folder / ".aider.chat.history.md").write_text("".join(pieces))
    return path


def write(folder, grown):
    pieces = [header(), prompt("Name a tree"), reply("Elm.")]
    expected = Expected(["Name a tree"], ["Elm."], 100, 5)
    if grown:
        pieces += [prompt("Make it\nan oak"), reply(EDIT)]
        pieces += [notes("Applied edit to trees.txt", "Commit 1234abc Plant an oak")]
        pieces += [header("2026-03-02 09:00:00"), prompt("Why?")]
        expected = Expected(["Name a tree", "Make it\nan oak", "Why?"], ["Elm.", EDIT], 200, 10)
    write_history(folder, *pieces)
    return expected
