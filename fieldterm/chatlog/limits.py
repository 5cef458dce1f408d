"""Limits far above real use. Past one, that item is refused by name and the rest loads."""

MAX_LINE_BYTES = 64 << 20
"""One record of a log, or one conversation of an export."""
MAX_NESTING = 200
"""Brackets within brackets, in JSON or EDN."""
MAX_ZIP_DEPTH = 3
"""Zips within zips."""
MAX_ZIP_EXPANSION = 200
"""How many times larger a zip member may be unpacked, once it is past ZIP_EXPANSION_FROM."""
ZIP_EXPANSION_FROM = 64 << 20
MAX_COPIED_ATTACHMENT_BYTES = 512 << 10
"""An export's larger pictures stay in the export and are read from there when shown."""
MAX_COUNT = 10**15
"""Of tokens or milliseconds. A larger figure is taken as absent, and a sum stops here."""
