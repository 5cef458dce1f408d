"""Invented ChatGPT conversations and exports."""

import io
import json
import zipfile


def message(role, *parts, content=None, name=None, time=None, **more):
    """Keywords that are no field of a message go into its metadata."""
    fields = {key: more.pop(key) for key in ("recipient", "status", "weight") if key in more}
    content = content or {"content_type": "text", "parts": list(parts)}
    author = {"role": role, "name": name}
    return {"author": author, "content": content, "create_time": time, "metadata": more, **fields}


def tree(*nodes, **fields):
    """A conversation from `(id, parent, message)`, ending at the last unless told otherwise."""
    mapping = {key: {"id": key, "parent": parent, "message": said} for key, parent, said in nodes}
    return {"title": "Tides", "id": "c1", "mapping": mapping, "current_node": nodes[-1][0]} | fields


def chain(*messages, **fields):
    nodes = ((f"n{at + 1}", f"n{at}", said) for at, said in enumerate(messages))
    return tree(("n0", None, None), *nodes, **fields)


def simple(key):
    return chain(message("user", f"Asked in {key}"), message("assistant", "Noon."), id=key)


def picture(pointer, **more):
    return {"content_type": "image_asset_pointer", "asset_pointer": pointer, **more}


def as_bytes(content):
    return content if isinstance(content, bytes) else json.dumps(content).encode()


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, as_bytes(content))
    return packed.getvalue()


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(as_bytes(content))
    return path
