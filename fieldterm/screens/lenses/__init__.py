"""The lens viewer, which shows a lens beside the text that it cites."""
