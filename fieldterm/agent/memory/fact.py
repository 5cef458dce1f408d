"""A fact, and the Markdown file that holds it."""

import hashlib
import re
import unicodedata
from typing import Any

import msgspec
from msgspec import Struct

from fieldterm.agent.customization.front_matter import split_front_matter
from fieldterm.agent.memory.places import SetName
from fieldterm.agent.project.checkout_files import TextFile
from fieldterm.chatlog.text import escape_controls, one_line
from fieldterm.errors import FieldtermError

VERSION = 1
MAX_CHARS = 500
_COUNTER = re.compile(r"([0-9]{1,9})-[0-9a-f]{4}")


class Fact(Struct, frozen=True, kw_only=True):
    text: str
    id: str = ""
    """The name of its file, without `.md`."""
    set: SetName = "user"
    sources: tuple[str, ...] = ()
    """Each is a chat's id, a space, and an address or a range."""
    added: str = ""
    only_in: str = ""
    """The checkout or the document for which one of the user's facts holds. Empty is everywhere."""
    from_archive: bool = False
    """A model wrote it after reading the archive, so it needs the consent that the archive does."""
    replaces: tuple[str, ...] = ()
    """The texts of the facts that a model merged into this one."""

    @property
    def digest(self) -> str:
        return digest_of(self.text)

    @property
    def counter(self) -> int:
        return counter_of(self.id)


class _FrontMatter(Struct):
    version: int = VERSION
    sources: tuple[str, ...] = ()
    added: str = ""
    only_in: str = ""
    from_archive: bool = False
    replaces: tuple[str, ...] = ()


def digest_of(text: str) -> str:
    """Hash a text, without regard to its case, its spacing or its last full stop."""
    words = unicodedata.normalize("NFKC", text).casefold().split()
    return hashlib.sha256(" ".join(words).rstrip(".").encode()).hexdigest()[:16]


def counter_of(fact_id: str) -> int:
    """A file that a person named has the counter 0."""
    match = _COUNTER.fullmatch(fact_id)
    return int(match[1]) if match else 0


def checked_text(text: str) -> str:
    """Return a new fact's text on one line, where it cannot pass for a heading of ours."""
    line = " ".join(escape_controls(text).split())
    if not line:
        raise FieldtermError("The fact is empty.")
    if len(line) > MAX_CHARS:
        raise FieldtermError(f"A fact may have {MAX_CHARS} characters. Split this one.")
    return line


def parse_fact(file: TextFile, set_name: SetName) -> Fact:
    keys, body = split_front_matter(file)
    try:
        version = msgspec.convert(keys.get("version", VERSION), int, strict=False)
        if version > VERSION:
            raise FieldtermError(
                f"{file.path} has version {version}; this fieldterm reads {VERSION}"
            )
        front = msgspec.convert(keys, _FrontMatter, strict=False)
    except msgspec.ValidationError as error:
        raise FieldtermError(f"{file.path}: the front matter is wrong: {error}") from None
    try:
        text = checked_text(body)
    except FieldtermError as error:
        raise FieldtermError(f"{file.path}: {error}") from None
    is_users = set_name == "user"
    return Fact(
        text=text,
        id=one_line(file.path.stem, 80),
        set=set_name,
        sources=tuple(one_line(source, 200) for source in front.sources),
        added=one_line(front.added, 30),
        only_in=front.only_in if is_users else "",
        from_archive=front.from_archive and is_users,
        replaces=tuple(one_line(text, MAX_CHARS) for text in front.replaces),
    )


def format_fact(fact: Fact) -> str:
    """Each key has one line, so the file stays valid when git joins two versions of it."""
    keys: dict[str, Any] = {"version": VERSION}
    for name in ("sources", "added", "only_in", "from_archive", "replaces"):
        if value := getattr(fact, name):
            keys[name] = value
    lines = [f"{name}: {msgspec.json.encode(value).decode()}" for name, value in keys.items()]
    return "\n".join(["---", *lines, "---", fact.text, ""])
