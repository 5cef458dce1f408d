"""Code that several commands use. Each module beside this folder is one command."""
