import json

from tests.chatlog.specimens import Expected

FIRST = "<<you>>\nBake a loaf.\n<<progress>>\nNewBoxRequest finished (5 ms)\n<<ai>>\nBaked."
LEFT = "\n<<you>>\nSlice it.\n<<ai>>\nSliced."
TAKEN = "\n<<you>>\nToast it.\n<<ai>>\nToasted."


def write(folder, grown):
    turns = [("t-1", None, FIRST)]
    expected = Expected(["Bake a loaf."], ["Baked."])
    if grown:
        turns += [("t-2", "t-1", LEFT), ("t-3", "t-1", TAKEN)]
        expected.requests += ["Slice it.", "Toast it."]
        expected.replies += ["Sliced.", "Toasted."]
    lines = [{"t": "turn", "id": key, "parent": up, "markdown": text} for key, up, text in turns]
    lines.append({"t": "head", "id": turns[-1][0]})
    (document := folder / "bakery").mkdir(exist_ok=True)
    (document / "metadata.edn").write_text('{"version" 2 "boxes" []}')
    (document / "k_ai4_session_.jsonl").write_text("".join(f"{json.dumps(x)}\n" for x in lines))
    (document / "k_ai4_chat_history_.md").write_text(FIRST + TAKEN * grown)
    return expected
