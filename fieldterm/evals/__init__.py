"""Evals: tasks for the agent, which are judged by checks on the boxes, the calls and the lenses.

Each task runs in a scratch document with an engine of its own. docs/tasks.md is the reference.
"""
