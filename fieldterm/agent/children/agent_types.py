"""The types of sub-agent: ours, and those in the `agents` folders beside the folders of skills."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from fieldterm.agent.customization.front_matter import split_front_matter
from fieldterm.agent.customization.skills.catalog import skill_places
from fieldterm.agent.customization.skills.skill import NAME, TOOL_RULE, Keys
from fieldterm.agent.customization.skills.tool_rules import denial_patterns, grant_patterns
from fieldterm.agent.project.checkout_files import TextFile, read_file
from fieldterm.agent.templates import prompt_from
from fieldterm.agent.tools.definition import Tool, wire_name
from fieldterm.chatlog.text import one_line
from fieldterm.errors import FieldtermError, describe
from fieldterm.settings import Role

_MAX_FILES_IN_FOLDER = 100
_ALWAYS_OFFERED = ("describe_tools", "read_result")
_OUR_NAMES = {
    "general-purpose": "task",
    "general": "task",
    "generalist": "task",
    "default": "task",
    "worker": "task",
    "explorer": "explore",
    "scout": "explore",
    "codebase_investigator": "explore",
    "reviewer": "review",
    "code-review": "review",
    "code-reviewer": "review",
    "planner": "plan",
}
_ROLE_BY_MODEL: dict[str, Role] = {
    "smol": "smol",
    "slow": "slow",
    "plan": "plan",
    "haiku": "smol",
    "opus": "slow",
}


@dataclass(frozen=True)
class AgentType:
    """A type can only take tools away from those of the parent."""

    name: str
    description: str
    instructions: str
    role: Role = "default"
    tools: tuple[str, ...] = ("*",)
    """Names or globs."""
    has_reading_tools: bool = False
    """It also has every tool that only reads."""
    denials: tuple[str, ...] = ()
    """Patterns of the calls that are refused, as in the setting `approve`."""

    def offers(self, tool: Tool) -> bool:
        if tool.name in self.denials:
            return False
        if "*" in self.tools:
            return True
        if tool.name in _ALWAYS_OFFERED or (self.has_reading_tools and tool.tier == "read"):
            return True
        return _is_named(tool.name, self.tools)


@lru_cache(maxsize=4096)
def _is_named(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(wire_name(name), wire_name(pattern)) for pattern in patterns)


@dataclass
class AgentTypes:
    by_name: dict[str, AgentType] = field(default_factory=dict)
    """The keys are in lower case."""
    problems: list[str] = field(default_factory=list)

    def find(self, name: str) -> AgentType:
        wanted = name.lower()
        if found := self.by_name.get(wanted) or self.by_name.get(_OUR_NAMES.get(wanted, "")):
            return found
        known = f"There is no type '{one_line(name, 64)}'. There are: {', '.join(self.by_name)}."
        raise FieldtermError(" ".join([known, *self.problems[:3]]))


def load_agent_types(folder: Path | None, other_skills: str) -> AgentTypes:
    """Read the types for a working folder. The first with a name wins, and ours come last."""
    types = AgentTypes()
    for place in skill_places(folder):
        if place.folder.name != "skills" or (place.is_foreign and other_skills != "read"):
            continue
        paths = sorted(place.folder.with_name("agents").glob("*.md"))
        if len(paths) > _MAX_FILES_IN_FOLDER:
            types.problems.append(f"{paths[0].parent}: only {_MAX_FILES_IN_FOLDER} files are read")
        for path in paths[:_MAX_FILES_IN_FOLDER]:
            try:
                if file := read_file(path, place.checkout):
                    agent_type = _parse(file)
                    types.by_name.setdefault(agent_type.name.lower(), agent_type)
            except (FieldtermError, OSError) as error:
                types.problems.append(describe(error))
    for agent_type in _built_in_types():
        types.by_name.setdefault(agent_type.name, agent_type)
    return types


def _built_in_types() -> list[AgentType]:
    def reader(name: str, description: str, role: Role, *tools: str) -> AgentType:
        instructions = prompt_from("children.md", name)
        return AgentType(name, description, instructions, role, tools, has_reading_tools=True)

    return [
        AgentType("task", "Does any work.", prompt_from("children.md", "task")),
        reader("explore", "Reads and searches.", "smol"),
        reader("review", "Looks for faults, and can run commands.", "slow", "bash", "bash_job"),
        reader("plan", "Reads, and writes a plan.", "plan"),
    ]


def _parse(file: TextFile) -> AgentType:
    values, body = split_front_matter(file)
    keys = Keys(values, file.path)
    name = keys.text("name")
    if not NAME.fullmatch(name):
        name = file.path.stem.removesuffix(".agent")
    if not NAME.fullmatch(name):
        raise FieldtermError(f"{file.path}: a type's name is up to 64 letters, digits, - and _")
    tools = ["*"]
    if values.get("tools", "") != "":
        tools = grant_patterns(keys.items("tools", TOOL_RULE))
    return AgentType(
        name=name,
        description=one_line(keys.text("description") or body, 300),
        instructions=body.strip(),
        role=_ROLE_BY_MODEL.get(keys.text("model").lower(), "default"),
        tools=tuple(tools),
        denials=tuple(denial_patterns(keys.items("disallowedTools", TOOL_RULE))),
    )
