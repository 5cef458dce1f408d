"""Widgets that several screens use.

A widget is given its data, draws it with the theme, and posts messages to its screen. It never
uses the app's services or navigation.
"""
