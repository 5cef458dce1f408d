"""`/skills`, and the slash command that each skill is for the person."""

from collections.abc import Container

from fieldterm.agent.customization.skills.catalog import (
    import_skill,
    load_catalog,
    user_skills_folder,
)
from fieldterm.agent.customization.skills.chat_skills import PREFIX, ChatSkills
from fieldterm.agent.customization.skills.skill import Skill
from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError
from fieldterm.folders import path_with_tilde


def skill_commands(skills: ChatSkills, taken: Container[str]) -> dict[str, str]:
    """Return the help of each skill's command. It is `/skill:NAME` if `/NAME` is taken."""
    commands = {}
    for name, skill in skills.catalog.skills.items():
        if skill.for_person:
            is_free = name[0].isalpha() and f"/{name}" not in taken
            command = f"/{name}" if is_free else f"{PREFIX}{name}"
            hint = f"{one_line(skill.argument_hint, 30)}  " if skill.argument_hint else ""
            commands[command] = f"{hint}{one_line(skill.description, 60)}"
    return commands


def is_skill_command(skills: ChatSkills, command: str) -> bool:
    """Raises FieldtermError if the command names a skill that the person cannot invoke."""
    name = command.removeprefix(PREFIX).removeprefix("/")
    if skill := skills.catalog.skills.get(name):
        if not skill.for_person:
            raise FieldtermError(f"Only the model may invoke the skill {name}.")
        return True
    if any(skill.name == name for skill in skills.catalog.unconfirmed):
        raise FieldtermError(f"{name} is another program's skill. /trust {name} allows it.")
    if command.startswith(PREFIX):
        raise FieldtermError(f"There is no skill '{name}'. /skills lists them.")
    return False


async def skills_command(skills: ChatSkills, argument: str) -> str:
    match argument.split():
        case [] | ["reload"]:
            skills.reload(skills.folder)
            return _listing(skills)
        case ["import", name]:
            return _import(skills, name)
    raise FieldtermError("Write /skills, /skills reload, or /skills import NAME.")


def place_of(skill: Skill) -> str:
    path = skill.file.path
    return str(path.relative_to(skill.checkout)) if skill.checkout else path_with_tilde(path)


def _import(skills: ChatSkills, name: str) -> str:
    found = load_catalog(skills.folder, other_skills="read").skills.get(name)
    if found is None:
        raise FieldtermError(f"There is no skill '{one_line(name, 64)}' to import.")
    target = import_skill(found)
    skills.reload(skills.folder)
    return f"Copied {name} to {path_with_tilde(target)}. Every chat now has it."


def _listing(skills: ChatSkills) -> str:
    catalog = skills.catalog
    lines = []
    for skill in catalog.skills.values():
        lines.append(one_line(f"{skill.name}: {skill.description}", 76))
        lines.append(f"  {'; '.join([place_of(skill), *_remarks(skill)])}")
    lines += [f"Not allowed yet (see /trust): {place_of(skill)}" for skill in catalog.unconfirmed]
    lines += [f"Hidden by one of the same name: {place_of(skill)}" for skill in catalog.shadowed]
    lines += [f"Left out: {problem}" for problem in catalog.problems]
    example = path_with_tilde(user_skills_folder() / "NAME" / "SKILL.md")
    return "\n".join(lines) or f"There are no skills. Write one as {example}."


def _remarks(skill: Skill) -> list[str]:
    remarks = []
    if not skill.for_model:
        remarks.append("closed to the model")
    if not skill.for_person:
        remarks.append("closed to you")
    if skill.paths:
        remarks.append(f"for {one_line(', '.join(skill.paths), 60)}")
    if skill.lacks_consent():
        remarks.append("its commands and grants need /trust")
    return [*remarks, *skill.notes]
