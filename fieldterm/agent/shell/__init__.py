"""Shell commands, background jobs and named commands, run in the checkout of a scope."""
