"""The dialogs that draft a hand-over or a project's corrections, and pass them on."""

from functools import partial

from fieldterm.chatlog.model import ChatInfo
from fieldterm.chatlog.resume import ResumeCommand, build_start_command, starting_programs
from fieldterm.chatlog.text import escape_controls, format_count
from fieldterm.lenses.briefings import Briefing, write_corrections, write_handover
from fieldterm.lenses.story.threads import thread_of
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.dialogs import Choice, Picker
from fieldterm.screens.external_programs import run_in_terminal, show_in_pager


async def hand_over(app: BaseApp, chat: ChatInfo) -> None:
    """Draft a hand-over, and let the user read it, copy it or start an agent from it."""
    library = app.services.library
    thread = await app.run_in_thread(thread_of, library.archive, chat)
    of_thread: bool | None = False
    if len(thread.chats) > 1:
        count = format_count(len(thread.chats), "chat")
        scopes = [Choice(False, "This chat"), Choice(True, "Its thread", f"{count} on this work")]
        of_thread = await app.push_screen_wait(Picker("Hand over", scopes))
    if of_thread is None:
        return
    app.show_message("Drafting the hand-over…")
    briefing = await app.run_in_thread(partial(write_handover, library, chat, of_thread=of_thread))

    choices: list[Choice[str | ResumeCommand]] = [
        Choice("read", "Read it", "your changes to it are kept" if briefing.lens else "in $PAGER"),
        Choice("copy", "Copy it", "to paste into any agent"),
    ]
    # A folder that a teammate's chat names is no place to start a program.
    archive = app.services.own_archive
    if own_chat := archive.get(chat.id):
        for program in await app.run_locally(starting_programs):
            start = await app.run_locally(
                build_start_command, archive, own_chat, briefing.text, program
            )
            if not start.obstacle:
                choices.append(Choice(start, f"Start {program} from it"))
    if briefing.lens:
        choices.append(Choice("continue", "Carry on with fieldterm's agent"))
    answer = await app.push_screen_wait(Picker("The hand-over is drafted", choices))
    if answer == "read":
        await _read(app, briefing)
    elif answer == "copy":
        app.copy_to_clipboard(briefing.text, "the hand-over.")
    elif answer == "continue":
        lens = await app.run_in_thread(library.open_chat, briefing.lens)
        # The agent is given nothing after the block that it continues from.
        *_, last = lens.blocks()
        app.navigator.open_agent_chat(box="", message=f"/continue {lens.info.id} {last.address}")
    elif isinstance(answer, ResumeCommand):
        run_in_terminal(app, answer.command, folder=answer.folder or None)


async def gather_corrections(app: BaseApp, project: str) -> None:
    """Draft a project's corrections, and let the user read or copy them."""
    app.show_message(f"Reading the chats of {project}…")
    briefing = await app.run_in_thread(write_corrections, app.services.library, project)
    choices = [
        Choice("read", "Read them", "beside what you said" if briefing.lens else "in $PAGER"),
        Choice("copy", "Copy them", "as a list for an AGENTS.md"),
    ]
    count = format_count(len(briefing.text.splitlines()), "instruction")
    answer = await app.push_screen_wait(Picker(f"{count} for the agents of {project}", choices))
    if answer == "read":
        await _read(app, briefing)
    elif answer == "copy":
        app.copy_to_clipboard(briefing.text, "the instructions.")


async def _read(app: BaseApp, briefing: Briefing) -> None:
    if briefing.lens:
        await app.navigator.open_lens(briefing.lens)
    else:
        show_in_pager(app, escape_controls(briefing.text))
