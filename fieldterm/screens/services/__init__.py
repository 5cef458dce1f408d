"""The app's ends of what lies outside it: child processes, the clipboard, the editor."""
