"""The storage interface on PostgreSQL, for a team. The tables are in `migrations/`."""
