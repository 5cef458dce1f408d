"""The format and the files of the open screens and unsent text that outlast a run of the app."""
