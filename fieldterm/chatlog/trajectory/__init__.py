"""One branch of a chat as numbered rows, with the time and the cost of each step."""
