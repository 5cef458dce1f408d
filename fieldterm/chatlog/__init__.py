"""Chats as trees: the model, the readers, the store, search and text views."""
