"""A team's archive, as one member uses it: joining it, opening it, and pushing chats to it."""
