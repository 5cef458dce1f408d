"""What several readers use. Each other module or folder in `sources` is a reader or its API."""
