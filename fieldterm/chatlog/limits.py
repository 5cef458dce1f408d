"""Limits far above real use. An item that exceeds one is reported, and the rest still loads."""

MAX_LINE_BYTES = 64 << 20
"""The largest record of a log, or conversation of an export."""
MAX_NESTING = 200
"""How deeply brackets may be nested in JSON or EDN."""
MAX_ZIP_DEPTH = 3
"""How deeply zips may be nested."""
MAX_ZIP_EXPANSION = 200
"""How many times larger a file in a zip may become when it is unpacked."""
ZIP_EXPANSION_FROM = 64 << 20
"""Files that unpack to less than this are exempt from MAX_ZIP_EXPANSION."""
MAX_COPIED_ATTACHMENT_BYTES = 512 << 10
"""A larger image stays in its export, and is read from there when it is shown."""
MAX_COUNT = 10**15
"""The largest count of tokens or milliseconds. A larger one is ignored, and sums stop here."""
