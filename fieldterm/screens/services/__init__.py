"""The data and the other processes that screens use. Nothing here draws anything."""
