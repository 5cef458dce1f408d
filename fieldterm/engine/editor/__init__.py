"""A model's help in the editor: proposed edits, completion, drafted documentation and names."""
