"""Finds the skills of a checkout and of the person, in our folders and in other programs'."""

import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from fieldterm.agent.customization.skills.skill import SKILL_FILE, Skill, parse_skill
from fieldterm.agent.project.checkout_files import folders_from_git_root, read_file
from fieldterm.agent.project.consent import has_consent
from fieldterm.errors import FieldtermError, describe
from fieldterm.folders import config_folder, make_private, path_with_tilde

_OWN_FOLDER = ".fieldterm/skills"
_FOREIGN_FOLDERS = (
    ".agents/skills",
    ".claude/skills",
    ".claude/commands",
    ".github/skills",
    ".codex/skills",
)
_FOREIGN_USER_FOLDERS = (*_FOREIGN_FOLDERS, ".copilot/skills")
_MAX_SKILLS_IN_FOLDER = 500


class Place(NamedTuple):
    folder: Path
    checkout: Path | None
    is_foreign: bool


@dataclass
class Catalog:
    skills: dict[str, Skill] = field(default_factory=dict)
    unconfirmed: list[Skill] = field(default_factory=list)
    """Other programs' skills, about which the settings say to ask first."""
    shadowed: list[Skill] = field(default_factory=list)
    """Those whose name an earlier skill has."""
    problems: list[str] = field(default_factory=list)


def user_skills_folder() -> Path:
    return config_folder() / "skills"


def load_catalog(folder: Path | None, other_skills: str) -> Catalog:
    """Read the skills for a working folder. With none, there are only the person's own."""
    catalog = Catalog()
    for place in skill_places(folder):
        if place.is_foreign and other_skills == "deny":
            continue
        for skill in _read_place(place, catalog.problems):
            if skill.name in catalog.skills:
                catalog.shadowed.append(skill)
            elif skill.is_foreign and other_skills == "ask" and not has_consent(skill.file):
                catalog.unconfirmed.append(skill)
            else:
                catalog.skills[skill.name] = skill
    return catalog


def import_skill(skill: Skill) -> Path:
    """Copy a skill and its files, but no links, into the person's own folder."""
    target = user_skills_folder() / skill.name
    if target.exists():
        raise FieldtermError(f"{path_with_tilde(target)} already exists.")
    if skill.lacks_consent():  # The copy would be trusted as the person's own.
        raise FieldtermError(f"{skill.name} has commands or grants. See /trust {skill.name} first.")
    with tempfile.TemporaryDirectory(dir=make_private(target.parent)) as scratch:
        copy = Path(scratch) / skill.name
        if skill.file.path.name == SKILL_FILE:
            shutil.copytree(skill.folder, copy, ignore=_links)
        make_private(copy).joinpath(SKILL_FILE).write_text(skill.file.text, encoding="utf-8")
        copy.rename(target)
    return target


def _links(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if Path(folder, name).is_symlink()]


def skill_places(folder: Path | None) -> list[Place]:
    """Return the folders of skills, in the order in which they win a name."""
    own = Place(user_skills_folder(), None, is_foreign=False)
    if folder is None:
        return [own]
    parents = folders_from_git_root(folder)
    home = Path.home()
    in_checkout = [
        Place(parent / name, parents[0], is_foreign=name != _OWN_FOLDER)
        for parent in reversed(parents)
        if parent != home
        for name in (_OWN_FOLDER, *_FOREIGN_FOLDERS)
    ]
    return [*in_checkout, own, *(Place(home / name, None, True) for name in _FOREIGN_USER_FOLDERS)]


def _read_place(place: Place, problems: list[str]) -> Iterator[Skill]:
    paths = sorted(place.folder.glob(f"*/{SKILL_FILE}"))
    if place.folder.name == "commands":
        loose = [*place.folder.glob("*.md"), *place.folder.glob("*/*.md")]
        paths += sorted(path for path in loose if not (path.parent / SKILL_FILE).exists())
    if len(paths) > _MAX_SKILLS_IN_FOLDER:
        problems.append(f"{place.folder}: only the first {_MAX_SKILLS_IN_FOLDER} skills are read")
    for path in paths[:_MAX_SKILLS_IN_FOLDER]:
        try:
            if place.checkout and not path.parent.resolve().is_relative_to(
                place.checkout.resolve()
            ):
                raise FieldtermError(f"{path.parent} is a link that leads out of the checkout")
            if file := read_file(path, place.checkout):
                yield parse_skill(file, place.checkout, place.is_foreign)
        except (FieldtermError, OSError) as error:
            problems.append(describe(error))
