"""The Textual app: a module and a stylesheet for each screen."""
