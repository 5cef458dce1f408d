"""The requests that search the workspace, and that ask the manual a question."""

from typing import Literal

from fieldterm.agent.providers.models import Models
from fieldterm.agent.search.model import Exchange, Match, Matches
from fieldterm.engine.protocol.frames import Request, WriteRequest

SearchMode = Literal["text", "symbols", "meaning"]
SearchScope = Literal["document", "history", "documents", "library", "manual", "examples"]


class SearchWorkspace(Request[Matches], tag="search_workspace"):
    """A search ends any earlier one that has the same `job`. Text in lower case matches any."""

    job: str
    query: str
    mode: SearchMode = "text"
    scope: SearchScope = "document"


class AskManual(WriteRequest[str], tag="ask_manual"):
    """Answer from `passages`. Each `Progress` event for `job` holds the whole answer so far."""

    job: str
    question: str
    models: Models
    passages: list[Match] = []
    earlier: list[Exchange] = []


SearchRequest = SearchWorkspace | AskManual
