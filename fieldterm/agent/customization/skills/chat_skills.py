"""The skills of one chat: which of them the model knows of, and what invoking one does."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from fieldterm.agent.context import Warn
from fieldterm.agent.customization.skills.catalog import Catalog, load_catalog
from fieldterm.agent.customization.skills.expansion import expand
from fieldterm.agent.customization.skills.skill import SKILL_FILE, Skill
from fieldterm.agent.customization.skills.tool_rules import denial_patterns, grant_patterns
from fieldterm.agent.customization.skills.touched import matches_any, touched_paths
from fieldterm.agent.project.checkout_files import git_root, read_file
from fieldterm.agent.secrets.chat_secrets import ChatSecrets
from fieldterm.agent.templates import prompt_from
from fieldterm.agent.tools.approvals import Approver
from fieldterm.agent.tools.definition import Tool, ToolContext, ToolResult, tool
from fieldterm.agent.tools.toolset import ToolSet
from fieldterm.chatlog.sources.own.tree import LogTree
from fieldterm.chatlog.text import format_count
from fieldterm.errors import FieldtermError
from fieldterm.settings import load_settings

PREFIX = "/skill:"
_INVOCATION = re.compile(r"/(?:skill:)?([\w-]+)(?:\s+(.*))?", re.DOTALL)
_MAX_LISTING_CHARS = 6000
_FAILURE_CHARS = 2000
_phrase = partial(prompt_from, "skills.md")


class ChatSkills:
    def __init__(self, tree: LogTree, tools: ToolSet, secrets: ChatSecrets) -> None:
        self.folder: Path | None = None
        """The working folder, if the chat has a checkout."""
        self.run_forked: Callable[[str, str, ToolContext], Awaitable[str]] | None = None
        """Takes a skill's name and text, and returns a sub-agent's report. A sub-agent has none."""
        self._tree = tree
        self._tools = tools
        self._secrets = secrets
        self._catalog: Catalog | None = None
        self._approver: Approver | None = None
        self._reported: set[str] = set()
        self._revealed: tuple[object, set[str]] = (None, set())
        """The names of the skills whose `paths` were touched, and the point at which that held."""
        self._tool: Tool | None = None

    @property
    def catalog(self) -> Catalog:
        if self._catalog is None:
            self._catalog = load_catalog(self.folder, load_settings().other_skills)
        return self._catalog

    def reload(self, folder: Path | None) -> None:
        self.folder = folder
        self._catalog = None
        self._revealed = (None, set())

    def begin_turn(self, approver: Approver) -> None:
        self._approver = approver

    def warn_of_problems(self, warn: Warn) -> None:
        """Each is told once in a chat. `/skills` lists them again."""
        problems = [f"A skill was left out: {problem}" for problem in self.catalog.problems[:5]]
        if waiting := self.catalog.unconfirmed:
            count = format_count(len(waiting), "skill")
            problems.append(f"Other programs have {count} that you have not allowed. See /trust.")
        for problem in problems:
            if problem not in self._reported:
                self._reported.add(problem)
                warn(problem)

    def tools(self) -> list[Tool]:
        """The tool's description lists the skills, so one can appear in the middle of a turn."""
        skills = self._known_to_model()
        if not skills:
            return []
        description = _phrase("tool", skills=_listing(skills))
        if self._tool is None or self._tool.description != description:
            plain = tool(self.skill, "agent", "AGENT_STATE", family="tooling")
            self._tool = replace(plain, description=description)
        return [self._tool]

    async def skill(
        self, context: ToolContext, name: str, arguments: str = "", file: str = ""
    ) -> ToolResult:
        skills = {skill.name: skill for skill in self._known_to_model()}
        if name in skills:
            skill = skills[name]
        elif file and name in self.catalog.skills and self._was_invoked(name):
            skill = self.catalog.skills[name]
        else:
            raise FieldtermError(f"You have no skill '{name}'. There are: {', '.join(skills)}.")
        text = _read_beside(skill, file) if file else await self._invoke(skill, arguments, context)
        return ToolResult({"text": text})

    async def expand_message(self, text: str, context: ToolContext) -> tuple[str, str] | None:
        """If a person's message invokes a skill, return its name and what the model is told."""
        match = _INVOCATION.fullmatch(text)
        skill = self.catalog.skills.get(match[1]) if match else None
        if match is None or skill is None or not skill.for_person:
            return None
        return skill.name, await self._invoke(skill, match[2] or "", context)

    async def _invoke(self, skill: Skill, arguments: str, context: ToolContext) -> str:
        approver = self._approver
        assert approver is not None
        is_trusted = not skill.lacks_consent()
        if not is_trusted:
            context.report_progress(
                f"The commands and grants of {skill.name} are not used before /trust {skill.name}"
            )
        else:
            approver.approvals.turn_grants += grant_patterns(skill.allowed_tools)
        approver.approvals.turn_denials += denial_patterns(skill.disallowed_tools)

        async def run(command: str) -> str:
            if not is_trusted:
                return f"[Not run, since the person has not trusted this skill: {command}]"
            return await self._run_command(command, context)

        variables = {
            "CLAUDE_SKILL_DIR": str(skill.folder),
            "CLAUDE_PROJECT_DIR": str(git_root(self.folder) if self.folder else context.folder),
            "CLAUDE_SESSION_ID": self._tree.info().id,
        }
        body = await expand(skill.body, arguments, variables, run)
        body = await asyncio.to_thread(self._secrets.redact_text, body, "skill")
        text = _phrase("invoked", name=skill.name, folder=skill.folder, body=body)
        if not (skill.forks and self.run_forked):
            return text
        report = await self.run_forked(skill.name, text, context)
        return _phrase("forked", name=skill.name, report=report)

    async def _run_command(self, command: str, context: ToolContext) -> str:
        """It is a call to `bash`, so the guards, the approvals and the sandbox all apply."""
        if "bash" not in self._tools.by_name():
            return f"[Not run, since this chat has no shell: {command}]"
        result = await context.call_tool("bash", {"command": command})
        fields = [result.data.get(key) for key in ("output", "stdout", "stderr", "message")]
        output = "\n".join(str(text).rstrip() for text in fields if text)
        if result.ok:
            return output
        return f"[This command failed: {command}]\n{output[-_FAILURE_CHARS:]}"

    def _was_invoked(self, name: str) -> bool:
        path = self._tree.path_to(self._tree.head)
        return any(getattr(entry.step, "skill", "") == name for entry in path)

    def _known_to_model(self) -> list[Skill]:
        skills = [skill for skill in self.catalog.skills.values() if skill.for_model]
        conditional = [skill for skill in skills if skill.paths]
        revealed = self._revealed_names(conditional) if conditional else set()
        return [skill for skill in skills if not skill.paths or skill.name in revealed]

    def _revealed_names(self, skills: list[Skill]) -> set[str]:
        tree = self._tree
        if self.folder is None or tree.head is None:
            return set()
        point = (tree.head, len(tree.entries[tree.head].results))
        if self._revealed[0] != point:
            paths = touched_paths(tree.path_to(tree.head), self.folder)
            root = git_root(self.folder)
            names = {skill.name for skill in skills if matches_any(skill.paths, root, paths)}
            self._revealed = (point, names)
        return self._revealed[1]


def _listing(skills: list[Skill]) -> str:
    """Once the room for descriptions is used up, the later skills go by their names alone."""
    lines = []
    chars = 0
    for skill in skills:
        chars += len(skill.description)
        fits = chars <= _MAX_LISTING_CHARS
        lines.append(f"- {skill.name}: {skill.description}" if fits else f"- {skill.name}")
    return "\n".join(lines)


def _read_beside(skill: Skill, name: str) -> str:
    folder = skill.folder.resolve()
    path = (folder / name).resolve()
    is_visible = path.is_relative_to(folder) and not any(
        part.startswith(".") for part in path.relative_to(folder).parts
    )
    # A folder that is a link within a checkout could be the checkout itself, past its scope.
    is_own_folder = skill.file.path.name == SKILL_FILE and not (
        skill.checkout and folder.parent.name != "skills"
    )
    file = read_file(path, folder) if is_visible and is_own_folder else None
    if file is None:
        raise FieldtermError(f"The skill {skill.name} has no file '{name}'.")
    return file.text
