"""The SQLite back end. All the SQL of the archive, and of the indexes beside it, is here."""
