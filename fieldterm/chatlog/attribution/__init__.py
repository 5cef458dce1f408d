"""Finding the chats behind a commit, or behind each line of a file."""
