"""Writing a story from the app, and opening it."""

from datetime import date, timedelta

from fieldterm.errors import FieldtermError
from fieldterm.screens.base_app import BaseApp
from fieldterm.screens.dialogs import Choice, Picker


async def write_week_story(app: BaseApp) -> None:
    await write_story(app, "", since=str(date.today() - timedelta(days=6)))


async def write_story(app: BaseApp, project: str, since: str = "") -> None:
    """Write the lenses that summarise the chats of a project or of all, and open the top one."""
    from fieldterm.lenses.jobs import STORY_BRIEF
    from fieldterm.lenses.requests import LensRequest
    from fieldterm.screens.agent.jobs import run_lens_job

    if app.services.shown_team:
        team_key = app.key_label("archive.team", "t")
        raise FieldtermError(
            f"A story is written from your own archive. {team_key} switches to it."
        )
    if app.services.pending_work:
        app.show_message("The story will be written once your chats have been read.")
        await app.services.wait_for_work()
    use_model = False
    if model := app.services.settings.model:
        choices = [
            Choice(False, "Offline", "from the chats' own sentences"),
            Choice(True, f"By {model}"),
        ]
        answer = await app.push_screen_wait(
            Picker(f"The story of {project or 'the week'}", choices)
        )
        if answer is None:
            return
        use_model = answer
    request = LensRequest("story", project, brief=STORY_BRIEF if use_model else "", since=since)
    if result := await run_lens_job(app, request, use_model):
        await app.navigator.open_lens(result.top)
