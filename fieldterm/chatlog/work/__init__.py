"""What coding chats did: their edits, commands and commits."""
