"""The process that owns a document and runs its boxes, and the client that talks to it."""
