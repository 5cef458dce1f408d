"""Invented Claude.ai conversations."""

ROOT = "00000000-0000-4000-8000-000000000000"


def message(sender, uuid, second, *content, parent=None, **more):
    """A string in `content` is a text block."""
    blocks = [{"type": "text", "text": one} if isinstance(one, str) else one for one in content]
    return {
        "uuid": uuid,
        "sender": sender,
        "created_at": f"2026-05-01T09:00:{second:02}.000000Z",
        **({"content": blocks} if blocks else {}),
        **({"parent_message_uuid": parent} if parent else {}),
        **more,
    }


def human(*fields, **more):
    return message("human", *fields, **more)


def claude(*fields, **more):
    return message("assistant", *fields, **more)


def use(name, id=None, **arguments):
    return {"type": "tool_use", "id": id, "name": name, "input": arguments}


def result(name, text, id=None, **more):
    content = [{"type": "text", "text": text}]
    return {"type": "tool_result", "tool_use_id": id, "name": name, "content": content, **more}


def conversation(*messages, uuid="c1", **more):
    return {"uuid": uuid, "name": "Kilns", "chat_messages": list(messages), **more}


def simple(uuid):
    return conversation(human("q", 0, f"Asked in {uuid}"), claude("a", 1, "Cone 6."), uuid=uuid)
