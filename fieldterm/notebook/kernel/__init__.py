"""The process that runs box code.

It runs in whichever Python the document chose, from 3.9 on, where fieldterm may not be installed.
So it uses only the standard library, and imports its own modules relatively.
"""
