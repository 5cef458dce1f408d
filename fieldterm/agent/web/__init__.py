"""Searching the web, fetching a page and driving a browser. All are off until switched on."""
