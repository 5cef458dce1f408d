"""Answering a question from the archive with no model, by quoting the sentences that say it."""

from fieldterm.lenses.recall.answer import NO_EVIDENCE, make_citation, recall_offline

__all__ = ["NO_EVIDENCE", "make_citation", "recall_offline"]
