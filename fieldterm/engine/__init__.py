"""The engine: one background process for each document, shared by all of that document's clients.

- `client.py` starts an engine and sends it requests; `shutdown.py` ends one.
- `protocol/` defines the requests, answers and events.
- `server.py` listens, checks each request and passes it on; `events.py` tells clients of changes.
- `operations.py` handles requests about boxes, `study_requests.py` those about builds and rules,
  and `chats/` those for the agent.
- `tools/` gives the agent its tools for boxes, builds and rules.
- `evidence/` records what the agent did, for a task's checks.
"""
