from textwrap import dedent

from fieldterm.agent.repo.scope import Scope
from fieldterm.agent.types import Permissions


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(dedent(text).lstrip("\n"))
    return path


def write_skill(folder, name, body="Do it.", **keys):
    keys = {"description": f"About {name}."} | keys
    lines = [f"{key.replace('_', '-')}: {value}" for key, value in keys.items()]
    return write(folder / name / "SKILL.md", "\n".join(["---", *lines, "---", body]))


class Checkout:
    def __init__(self, root):
        (root / ".git").mkdir(parents=True)
        self.root = root.resolve()

    def write(self, path, text):
        return write(self.root / path, text)

    def skill(self, name, body="Do it.", folder=".claude/skills", **keys):
        return write_skill(self.root / folder, name, body, **keys)

    def permissions(self, **options):
        scope = Scope(str(self.root), write=("**",), sandbox="off")
        return Permissions(scope=scope, **options)
