"""The notes that the agent keeps for itself. Each branch of a chat has its own."""

from msgspec import Struct


class Notes(Struct):
    scratchpad: str = ""
    checklist: dict[str, bool] = {}
    """Whether each item is done."""
    described: list[str] = []
    """The on-demand tools that have been described to the model, which it may now call."""

    def as_text(self) -> dict[str, str]:
        items = (f"- [{'x' if done else ' '}] {item}" for item, done in self.checklist.items())
        return {"scratchpad": self.scratchpad, "checklist": "\n".join(items)}
