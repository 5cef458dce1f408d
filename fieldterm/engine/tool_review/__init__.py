"""Improving the words that describe a document's tools, from the logs of their calls."""
