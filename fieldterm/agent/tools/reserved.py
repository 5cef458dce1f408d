"""The names that a box's tool cannot take.

Never add one, since a person's box may already use it. Their tool replaces any other built-in one.
"""

RESERVED_TOOL_NAMES = frozenset([
    "ask_user", "await_builds", "cancel_build", "chatlog_images", "chatlog_list", "chatlog_outline",
    "chatlog_read", "chatlog_search", "check", "checklist", "connect_boxes", "delete_box",
    "describe_tools", "disconnect_boxes", "evaluate", "inspect_build", "launch_box", "lens_list",
    "lens_read", "lens_write", "list_boxes", "list_builds", "list_guides", "look_up", "new_box",
    "patch_box", "progress", "prune_builds", "raw", "read_box", "read_guide", "read_output",
    "read_result", "run_box", "run_program", "scratchpad", "set_box", "start_build", "stop_box",
    "view_output", "wait_builds", "write_guide",
])  # fmt: skip
