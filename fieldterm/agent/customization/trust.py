"""`/trust`: shows what a checkout's files would run or allow, and takes the person's consent."""

from pathlib import Path
from typing import NamedTuple

from fieldterm.agent.customization.skills.chat_skills import ChatSkills
from fieldterm.agent.customization.skills.commands import place_of
from fieldterm.agent.customization.skills.skill import Skill
from fieldterm.agent.project.checkout_files import TextFile, git_root
from fieldterm.agent.project.consent import give_consent, has_consent, revoke_consent
from fieldterm.agent.project.settings import PROJECT_SETTINGS, load_project_settings
from fieldterm.chatlog.text import escape_controls, format_count
from fieldterm.errors import FieldtermError

CONFIRM = "/trust yes"


class _Request(NamedTuple):
    name: str
    file: TextFile
    lines: list[str]


class TrustCommand:
    def __init__(self, skills: ChatSkills) -> None:
        self._skills = skills
        self._shown: list[TextFile] = []
        """Consent goes to the text that the person saw, even if the file has changed since."""

    def run(self, argument: str) -> tuple[str, list[str]]:
        """Return the reply, and the commands that are on offer."""
        shown, self._shown = self._shown, []
        folder = self._skills.folder
        if folder is None:
            raise FieldtermError("This chat has no checkout, so there is nothing to trust.")
        if argument == "revoke":
            count = revoke_consent(git_root(folder))
            self._skills.reload(folder)
            return f"No longer trusted: {format_count(count, 'file')} of this checkout.", []
        if argument == "yes":
            if not shown:
                raise FieldtermError("Write /trust first, to see what you would trust.")
            for file in shown:
                give_consent(file)
            self._skills.reload(folder)
            return f"Trusted {format_count(len(shown), 'file')}. A change to one ends that.", []

        requests = [each for each in self._requests(folder) if argument in ("", each.name)]
        if not requests:
            subject = f"Nothing named '{argument}'" if argument else "Nothing here"
            return f"{subject} waits for your trust. /trust revoke takes back what you gave.", []
        self._shown = [request.file for request in requests]
        lines = [line for request in requests for line in request.lines]
        lines += ["", f"{CONFIRM} allows all of the above. /trust NAME shows one alone."]
        return escape_controls("\n".join(lines)), [CONFIRM]

    def _requests(self, folder: Path) -> list[_Request]:
        requests = []
        settings = load_project_settings(folder)
        if settings.values and not has_consent(settings.file):
            text = [f"  {line}" for line in settings.file.text.splitlines() if line.strip()]
            requests.append(
                _Request("settings", settings.file, [f"settings, in {PROJECT_SETTINGS}", *text])
            )
        catalog = self._skills.catalog
        skills = [skill for skill in catalog.skills.values() if skill.lacks_consent()]
        return [*requests, *map(_skill_request, [*skills, *catalog.unconfirmed])]


def _skill_request(skill: Skill) -> _Request:
    lines = [f"{skill.name}, in {place_of(skill)}"]
    lines += [f"  runs: {command}" for command in skill.commands]
    lines += [f"  allows without asking: {rule}" for rule in skill.allowed_tools]
    return _Request(skill.name, skill.file, lines)
