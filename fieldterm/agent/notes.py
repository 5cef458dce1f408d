"""What the agent keeps for itself. It follows the branch."""

from msgspec import Struct


class Notes(Struct):
    scratchpad: str = ""
    checklist: dict[str, bool] = {}
    """Whether each item is done."""
    described: list[str] = []
    """The tools on demand that the model has been shown."""

    def as_text(self) -> dict[str, str]:
        items = (f"- [{'x' if done else ' '}] {item}" for item, done in self.checklist.items())
        return {"scratchpad": self.scratchpad, "checklist": "\n".join(items)}
