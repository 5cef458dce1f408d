"""Draws Mermaid diagrams and LaTeX formulas as lines of Unicode text."""
