"""The screens for a document's builds, and for the reviews that need the user's approval."""
