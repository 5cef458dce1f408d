"""`serve --a2a`: a client of the engine that offers its agent over A2A. See docs/a2a.md."""
