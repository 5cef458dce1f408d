"""Carries out a request to review a document's tools."""

from fieldterm.agent.provenance import mark_box, mark_guide
from fieldterm.engine import protocol as p
from fieldterm.engine.operations import Operations
from fieldterm.engine.tool_review.logs import mark_reviewed
from fieldterm.engine.tool_review.reviewer import ToolReviewer
from fieldterm.errors import FieldtermError
from fieldterm.files import read_text, write_atomically


async def review_tools(operations: Operations, request: p.ReviewTools) -> p.ToolReview:
    await operations.sync_from_disk()
    document = operations.document.folder
    reviewer = ToolReviewer(document, operations.workspace().boxes, request.proposals)
    review = await reviewer.review(request.models, request.may_see_archive)
    if request.apply and review.edits:
        await _apply(operations, reviewer)
        review.applied = True
    if request.mark_reviewed and review.calls:
        mark_reviewed(document, reviewer.reviewed_calls)
    return review


async def _apply(operations: Operations, reviewer: ToolReviewer) -> None:
    await operations.sync_from_disk()
    document = operations.document.folder
    revisions = {box.id: box.revision for box in operations.workspace().boxes}
    for source in reviewer.edited:
        if source.box:
            is_current = revisions.get(source.box) == source.revision
        else:
            is_current = read_text(document / source.path) == source.text
        if not is_current:
            raise FieldtermError(f"{source.path} changed during the review. Nothing was applied.")
    for source, text in reviewer.edited.items():
        if source.box:
            if reviewer.saw_archive_text:
                mark_box(document, source.box)
            await operations.perform(p.SetCode(source.box, text, source.revision), "tool review")
        else:
            if reviewer.saw_archive_text:
                mark_guide(document, source.path)
            write_atomically(document / source.path, text)
