"""Plays three turns in the document's chat, from scripts. Open the chat afterwards, and rewind."""

import asyncio


def show_painting():
    display(current_canvas().picture(), channel="painting")


async def watch():
    """Show the painting as it grows."""
    shown = current_canvas().strokes
    while True:
        await asyncio.sleep(1)
        if current_canvas().strokes != shown:
            shown = current_canvas().strokes
            show_painting()


async def play(request, script, check):
    print(f"> {request}")
    watcher = asyncio.create_task(watch())
    try:
        result = await ask_agent(request, [check], rounds=24, script=asset(script), chat="")
    finally:
        watcher.cancel()
    print(result.reply if result.verdict == "pass" else f"The check {check} did not pass.")
    show_painting()
    return result.verdict == "pass"


await play("Paint a bay at sunset.", "scripts/bay.json", "tool-ok:look")
if await play("Find a looser brush.", "scripts/scribbler.json", "tool-ok:run_box"):
    await play("Add pines and poppies.", "scripts/pines.json", "tool-ok:scribble")
else:
    print("The agent may not run Scribbler without your approval, which the app asks for.")
