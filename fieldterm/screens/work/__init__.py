"""The screens that show what a chat did: its card, and its whole change."""
