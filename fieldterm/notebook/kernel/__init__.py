"""The kernel: the process that runs box code.

It runs in whichever Python the document chose, from 3.9 on, where fieldterm may not be installed.
So it uses only the standard library, and imports its own modules relatively.

`start.py` is the entry point and `main.py` is the request loop. The three `*_api.py` modules define
the names that box code can use without an import.
"""
