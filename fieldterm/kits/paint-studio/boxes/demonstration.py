"""Plays three turns in the document's chat, from scripts. Press `a` afterwards, and rewind them."""


async def play(request, script, check):
    result = await ask_agent(request, [check], rounds=40, script=asset(script), chat="")
    print(f"> {request}\n{result.reply}")
    display(current_canvas().picture(), channel="painting")
    return result.verdict == "pass"


await play("Paint a bay at sunset.", "scripts/bay.json", "tool-ok:look")
if await play("Find a looser brush.", "scripts/scribbler.json", "tool-ok:run_box"):
    await play("Add pines and poppies.", "scripts/pines.json", "tool-ok:scribble")
else:
    print("The agent was not allowed to run Scribbler. Run this in the app, which asks you.")
