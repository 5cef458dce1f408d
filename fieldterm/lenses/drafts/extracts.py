"""Shortening one request or reply to its best statements."""

from collections.abc import Sequence

from fieldterm.chatlog.sentence_kinds import is_narration
from fieldterm.chatlog.sentences import sentences_in, shorten
from fieldterm.lenses.drafts.replies import statements_in
from fieldterm.lenses.drafts.requests import request_statements
from fieldterm.lenses.drafts.statements import Statement, count_words, join_statements

_MIN_INTENT_WORDS = 7
"""A shorter announcement, such as "Let me fix that", gives no reason."""


def summarize_request(text: str, max_chars: int) -> list[str]:
    """Choose the sentences that best say what a person asked for."""
    return _best(request_statements(text), max_chars)


def summarize_replies(texts: Sequence[str], max_chars: int) -> list[str]:
    """Choose the sentences that best say what was found or done. Suggestions are left out."""
    statements = [statement for text in texts for statement in statements_in(text, did_work=True)]
    return _best([statement for statement in statements if not statement.is_suggestion], max_chars)


def summarize_intent(text: str, max_chars: int) -> list[str]:
    """Choose what a remark before an edit found, or else the last step that it announced."""
    if found := summarize_replies([text], max_chars):
        return found
    for sentence in reversed(sentences_in(text)):
        if is_narration(sentence.text) and count_words(sentence.text) >= _MIN_INTENT_WORDS:
            return [shorten(sentence.text, max_chars)]
    return []


def _best(statements: Sequence[Statement], max_chars: int) -> list[str]:
    """Take the best statement, shortened if need be, and then whole ones while they fit."""
    chosen: list[Statement] = []
    remaining = max_chars
    for statement in sorted(statements, key=lambda statement: -statement.value):
        length = len(statement.topic) + len(statement.text)
        has_context = statement.follows is None or statement.follows in chosen
        if has_context and (not chosen or length < remaining):
            chosen.append(statement)
            remaining -= length + 1
    sentences = join_statements(statement for statement in statements if statement in chosen)
    # Running a little over is better than a broken sentence.
    return [shorten(sentence, max_chars + max_chars // 3) for sentence in sentences]
