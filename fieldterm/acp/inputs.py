"""Reads what an editor sends: the blocks of a prompt, and its MCP servers."""

import base64
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from acp import schema

from fieldterm.errors import FieldtermError
from fieldterm.text import clean_text

ContentBlock = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)


def message_of(
    blocks: list[ContentBlock], folder: Path, scratch: Path
) -> tuple[str, dict[str, str]]:
    """Return a prompt's text, and the path of each attachment by the name that the text gives it.

    Content that comes inside the prompt, such as an unsaved buffer, is written to `scratch`.
    """
    text = ""
    files: dict[str, str] = {}
    follows_text = False
    for index, block in enumerate(blocks):
        if isinstance(block, schema.TextContentBlock):
            text = _joined(text, block.text, "\n" if follows_text else " ")
        else:
            name, path = _attachment(block, folder, scratch / str(index))
            if path:
                if files.get(name, str(path)) != str(path):
                    name = f"{name} ({index + 1})"
                files[name] = str(path)
            text = _joined(text, f"@{name}" if path else name, " ")
        follows_text = isinstance(block, schema.TextContentBlock)
    return clean_text(text), files


def server_tables(servers: list[Any]) -> dict[str, dict[str, Any]]:
    """Return an editor's MCP servers in the form that the settings have."""
    tables: dict[str, dict[str, Any]] = {}
    for server in servers:
        name = re.sub(r"[^A-Za-z0-9_-]+", "-", server.name).strip("-_") or "editor"
        if isinstance(server, schema.McpServerStdio):
            env = {variable.name: variable.value for variable in server.env}
            tables[name] = {"command": server.command, "args": server.args, "env": env}
        elif isinstance(server, schema.HttpMcpServer | schema.SseMcpServer):
            headers = {header.name: header.value for header in server.headers}
            tables[name] = {"url": server.url, "headers": headers, "transport": server.type}
        else:
            raise FieldtermError(f"The MCP server {name} must use stdio, HTTP or SSE.")
    return tables


def _joined(text: str, more: str, separator: str) -> str:
    is_apart = not text or text[-1].isspace() or more[:1].isspace()
    return text + more if is_apart else text + separator + more


def _attachment(block: ContentBlock, folder: Path, spare_path: Path) -> tuple[str, Path | None]:
    """Return the block's name, and its file. A link to a folder or a page has no file."""
    if isinstance(block, schema.ResourceContentBlock):
        address = urlsplit(block.uri)
        path = Path(unquote(address.path))
        is_local = address.scheme == "file" and address.netloc in ("", "localhost")
        if not (is_local and path.is_file()):
            return _name_of(block.uri), None
        # A clone could otherwise make its README.md send any private file to a model.
        if path.is_relative_to(folder) and not path.resolve().is_relative_to(folder.resolve()):
            raise FieldtermError(f"{path} is a link to {path.resolve()}. Attach that file itself.")
        return _name_of(block.uri), path
    if isinstance(block, schema.ImageContentBlock):
        name = _name_of(block.uri or "picture")
        data = _decoded(block.data, name)
    elif isinstance(block, schema.EmbeddedResourceContentBlock):
        name = _name_of(block.resource.uri)
        if isinstance(block.resource, schema.TextResourceContents):
            data = clean_text(block.resource.text).encode()
        else:
            data = _decoded(block.resource.blob, name)
    else:
        raise FieldtermError("The agent takes text, pictures and files, but no audio.")
    spare_path.write_bytes(data)
    return name, spare_path


def _name_of(uri: str) -> str:
    return clean_text(unquote(uri.removeprefix("file://")) if uri.startswith("file:") else uri)


def _decoded(text: str, name: str) -> bytes:
    try:
        return base64.b64decode(text)
    except ValueError:
        raise FieldtermError(f"Cannot attach {name}: it is not valid base64.") from None
