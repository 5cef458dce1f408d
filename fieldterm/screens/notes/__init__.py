"""The inbox of review notes, and the dialogs that make one."""
