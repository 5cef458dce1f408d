"""Code that several readers use. It is not public."""
