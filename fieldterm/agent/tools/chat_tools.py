"""The tools that belong to the conversation itself."""

from typing import Annotated

from msgspec import Meta

from fieldterm.agent.notes import Notes
from fieldterm.agent.provenance import notes_are_from_archive, read_marks
from fieldterm.agent.tools.definition import JsonObject, Tool, ToolContext, tool, wire_name
from fieldterm.agent.tools.guides import GUIDE_TOOLS
from fieldterm.agent.tools.programs import PROGRAM_TOOL
from fieldterm.agent.truncation import safe_cut
from fieldterm.blobs import read_blob
from fieldterm.errors import FieldtermError

PAGE_CHARS = 12_000
_LONGEST_SCRATCHPAD = 20_000


async def ask_user(use: ToolContext, question: str, choices: list[str] | None = None) -> JsonObject:
    """Ask the person a question, with answers to choose from if there are any. This ends your
    turn; their answer is the next message.
    """
    use.turn.question = question, choices or []
    return {"asked": True}


async def describe_tools(
    use: ToolContext, names: list[str] | None = None, query: str = ""
) -> JsonObject:
    """List the tools that you have not been shown. With names (of tools or namespaces) or a query,
    describe those in full, which also lets you call them.
    """
    tools, notes = list(use.turn.tools().values()), use.turn.states.notes
    marked = read_marks(use.turn.host.folder).boxes
    from_archive = [t for t in tools if t.giver and t.giver[0] in marked]
    if not (names or query):
        use.from_archive |= any(t.exposure != "direct" for t in from_archive)
        unseen = (t for t in tools if t.exposure != "direct")
        redact = use.turn.redactor().text
        return {"tools": [_about(t) | {"description": redact(t.description)[:120]} for t in unseen]}
    wanted, words = set(map(wire_name, names or ())), query.lower().split()
    found = [
        t
        for t in tools
        if wanted & {t.wire_name, t.namespace}
        or (words and all(word in f"{t.name} {t.description}".lower() for word in words))
    ]
    use.from_archive |= any(t in from_archive for t in found or tools)
    if not found:
        raise FieldtermError(f"No tool fits that. There are: {', '.join(t.name for t in tools)}.")
    shown = {t.wire_name for t in found if t.exposure == "on_demand"}
    notes.described = sorted(shown.union(notes.described))
    return {"tools": [_about(t) | t.declaration["function"] for t in found]}


def _about(described: Tool) -> JsonObject:
    facts = ("namespace", "effects", "exposure")
    return {"name": described.wire_name, **{fact: getattr(described, fact) for fact in facts}}


def _notes(use: ToolContext) -> Notes:
    use.from_archive |= notes_are_from_archive(use.turn.log.tree)
    return use.turn.states.notes


async def scratchpad(use: ToolContext, text: str | None = None, append: bool = False) -> JsonObject:
    """Your notes for this branch of the chat, which you are shown at each turn. Give text to
    replace them, or to append; give none to read them.
    """
    notes = _notes(use)
    if text is not None:
        text = f"{notes.scratchpad}\n{text}".strip() if append else text
        if len(text) > _LONGEST_SCRATCHPAD:
            raise FieldtermError(f"The scratchpad holds {_LONGEST_SCRATCHPAD:,} characters.")
        notes.scratchpad = text
    return {"text": notes.scratchpad}


async def checklist(
    use: ToolContext, items: list[str] | None = None, done: list[str] | None = None
) -> JsonObject:
    """Your plan for this branch of the chat. `items` replaces the list, keeping its ticks; `done`
    ticks items, by their text. With neither, read it.
    """
    notes = _notes(use)
    listed = {item: notes.checklist.get(item, False) for item in notes.checklist if items is None}
    listed |= {item: notes.checklist.get(item, False) for item in items or ()}
    if unknown := [item for item in done or () if item not in listed]:
        raise FieldtermError(f"'{unknown[0]}' is not in the checklist: {list(listed)}")
    notes.checklist = listed | dict.fromkeys(done or (), True)
    return {"checklist": notes.as_text()["checklist"]}


async def read_result(
    use: ToolContext, id: str, page: Annotated[int, Meta(ge=1)] = 2
) -> JsonObject:
    """Read another page of a result that was too large to give whole."""
    entries = use.turn.log.tree.entries.values()
    stored = next((r for e in entries for r in e.results.values() if r.whole == id != ""), None)
    if stored is None or (data := read_blob(use.turn.host.folder, id)) is None:
        raise FieldtermError(f"This chat has no stored result '{id}'.")
    use.from_archive |= stored.from_archive
    return page_of(use, data.decode(errors="replace"), id, page)


def page_of(use: ToolContext, text: str, blob: str, page: int) -> JsonObject:
    if page > (pages := -(-len(text) // PAGE_CHARS)):
        raise FieldtermError(f"That result has {pages} pages.")
    redactor = use.turn.redactor()
    start, end = (safe_cut(redactor, text, n * PAGE_CHARS) for n in (page - 1, page))
    shown = text[start:end]
    more = {"next": f'read_result(id="{blob}", page={page + 1})'} if page < pages else {}
    return {"id": blob, "page": page, "pages": pages, **more, "text": shown}


OWN_TOOLS: list[Tool] = [
    PROGRAM_TOOL,
    tool(read_result, "agent", "AGENT_STATE", family="reading"),
    tool(ask_user, "agent", "AGENT_STATE"),
    tool(describe_tools, "agent", "AGENT_STATE", family="tooling"),
    tool(scratchpad, "agent", "AGENT_STATE", family="notes"),
    tool(checklist, "agent", "AGENT_STATE", family="notes"),
    *GUIDE_TOOLS,
]
