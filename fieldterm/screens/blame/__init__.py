"""The screens that lead from a line of code, or from a commit, to the chats behind it."""
