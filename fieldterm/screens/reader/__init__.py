"""One chat: the reader, the timeline, and what can be done to a transcript."""
