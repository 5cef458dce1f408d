"""Qualified sources: rules that change only in ways that keep the cases they have handled."""
