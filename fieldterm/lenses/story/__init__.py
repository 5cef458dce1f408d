"""A project's story, drafted with no model from its chats' lenses and the archive's indexes."""
