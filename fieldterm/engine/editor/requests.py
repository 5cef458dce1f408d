"""Routes the editor's requests."""

from collections.abc import Callable

from fieldterm.agent.conversation import Conversation
from fieldterm.engine import protocol as p
from fieldterm.engine.editor.completion import ModelCompletion
from fieldterm.engine.editor.drafts import decline_draft, draft_documentation
from fieldterm.engine.editor.naming import name_box, new_unnamed_box
from fieldterm.engine.editor.turns import propose_edit
from fieldterm.engine.operations import Operations


class EditorRequests:
    def __init__(self, operations: Operations, chat_for: Callable[[str], Conversation]) -> None:
        self._operations = operations
        self._chat_for = chat_for
        self._completion = ModelCompletion(operations)

    async def perform(self, request: p.EditorRequest) -> object:
        operations = self._operations
        await operations.sync_from_disk()
        match request:
            case p.ProposeEdit():
                chat = self._chat_for(operations.document.find(request.box).id)
                return await propose_edit(operations, chat, request)
            case p.ContinueCode():
                return await self._completion.continuations(request)
            case p.DraftDocumentation():
                return await draft_documentation(operations, request)
            case p.DeclineDraft():
                decline_draft(operations.document.folder, request)
                return None
            case p.NewUnnamedBox():
                return await new_unnamed_box(operations, request)
            case p.NameBox():
                return await name_box(operations, request)
