"""Tools, and the one way by which a call reaches them."""
