"""The Textual app.

`app.py` is the entry point, and each folder holds a group of screens. Screens never import the
app. They use only what `base_app.BaseApp` declares: services, helpers and navigation.
"""
