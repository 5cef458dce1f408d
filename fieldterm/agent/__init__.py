"""The agent: its turns, tools and session tree. It knows no boxes; a `Host` hands it tools."""
