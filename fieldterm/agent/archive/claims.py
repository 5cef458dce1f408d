"""Tells a model which sentences of its lens the cited text does not seem to bear out."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from fieldterm.agent.tools.definition import JsonObject
from fieldterm.chatlog.chat import Chat
from fieldterm.errors import FieldtermError
from fieldterm.lenses.claims.check import load_installed_model, unsupported_sentences
from fieldterm.lenses.markup import LensBlock
from fieldterm.logs import logger

if TYPE_CHECKING:
    from fieldterm.lenses.claims.entailment import EntailmentModel


class ClaimChecker:
    """Loads the entailment model on first use. Without one, it finds nothing."""

    def unsupported(self, chat: Chat, blocks: Sequence[LensBlock]) -> list[JsonObject]:
        """A passage is named by its address, because its text is not redacted. This blocks."""
        if self._model is None:
            return []
        return [
            {"block": item.block, "text": item.text, "closest": item.address}
            for item in unsupported_sentences(chat, blocks, self._model)
        ]

    @cached_property
    def _model(self) -> "EntailmentModel | None":
        try:
            return load_installed_model()
        except FieldtermError:  # A check that only warns must not stop a lens from being written.
            logger().warning("The entailment model cannot be loaded, so claims are not checked")
            return None
