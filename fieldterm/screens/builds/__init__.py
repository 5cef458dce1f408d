"""A document's builds, and the approvals that they wait for."""
