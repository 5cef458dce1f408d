"""Checking with an entailment model that the cited blocks bear out each sentence of a lens."""
