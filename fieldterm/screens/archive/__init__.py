"""The screens for the whole archive: the list with its search, questions, and statistics."""
