"""A chat that works in a checkout: finding it, and keeping its files in step with the branch."""
