"""Joins the agent to a document, and handles the requests about chats, lenses and recall."""
