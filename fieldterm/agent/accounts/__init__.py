"""Providers that the person names in the settings, and signing in to them through a browser."""
