"""Reading the text, images and status of one message, whatever its content type."""

from collections import Counter
from typing import Any

from fieldterm.chatlog.json_values import to_json
from fieldterm.chatlog.model import Image
from fieldterm.chatlog.sources.chatgpt.assets import Assets, asset_id
from fieldterm.chatlog.sources.chatgpt.citations import resolve_citations
from fieldterm.chatlog.sources.shared.coerce import as_dict, as_list, as_text, as_time
from fieldterm.chatlog.sources.shared.json_text import json_object

THINKING = ("thoughts", "reasoning_recap")
CUSTOM_INSTRUCTIONS = ("user_editable_context", "model_editable_context")
_PAGE_FIELDS = ("title", "url", "text")
# The fields that hold each content type's text, besides `parts`.
_TEXT_FIELDS: dict[str, tuple[str, ...]] = {
    "text": (),
    "multimodal_text": (),
    "code": ("text",),
    "execution_output": ("text",),
    "thoughts": (),
    "reasoning_recap": ("content",),
    "tether_browsing_display": ("summary", "result"),
    "tether_quote": _PAGE_FIELDS,
    "sonic_webpage": _PAGE_FIELDS,
    "system_error": ("name", "text"),
    "user_editable_context": ("user_profile", "user_instructions"),
    "model_editable_context": ("model_set_context",),
}
_RECORDINGS = ("audio_asset_pointer", "real_time_user_audio_video_asset_pointer")
_MAX_CAPTION_LENGTH = 200


class Message:
    """One message of an export, in which any field may be missing."""

    def __init__(self, source: dict[str, Any]) -> None:
        author = as_dict(source.get("author"))
        self.role = as_text(author.get("role"))
        self.author = as_text(author.get("name"))
        self.recipient = as_text(source.get("recipient")) or "all"
        self.time = as_time(source.get("create_time"))
        self.status = as_text(source.get("status"))
        self.metadata = as_dict(source.get("metadata"))
        content = source.get("content")
        self.content = {"parts": [content]} if isinstance(content, str) else as_dict(content)
        self.content_type = as_text(self.content.get("content_type")) or "text"
        parts = self.content.get("parts")
        self._parts = [parts] if isinstance(parts, str) else as_list(parts)

    @property
    def is_call(self) -> bool:
        return self.role == "assistant" and self.recipient != "all"

    @property
    def is_hidden(self) -> bool:
        return self.metadata.get("is_visually_hidden_from_conversation") is True

    @property
    def problem(self) -> str:
        """Why the message did not finish normally, or "" if it did."""
        ending = as_text(as_dict(self.metadata.get("finish_details")).get("type"))
        run = as_text(as_dict(self.metadata.get("aggregate_result")).get("status"))
        if ending in ("interrupted", "max_tokens"):
            return ending
        if self.content_type == "system_error":
            return self.content_type
        if run.startswith("failed"):
            return run
        return "" if self.status == "finished_successfully" else self.status

    def text(self) -> str:
        pieces = [as_text(self.content.get(key)) for key in _TEXT_FIELDS.get(self.content_type, ())]
        for thought in map(as_dict, as_list(self.content.get("thoughts"))):
            summary = as_text(thought.get("summary"))
            if summary:
                pieces.append(f"**{summary}**")
            pieces.append(as_text(thought.get("content")))
        for part in self._parts:
            is_transcription = as_dict(part).get("content_type") == "audio_transcription"
            pieces.append(as_text(as_dict(part).get("text") if is_transcription else part))
        separator = "\n" if self.role == "tool" else "\n\n"
        text = separator.join(piece for piece in pieces if piece.strip())
        if self.role == "tool" and not text:
            return self._search_results()
        is_verbatim = self.role == "user" or self.is_call
        return text if is_verbatim else resolve_citations(text, self.metadata)

    def research_report(self) -> str:
        """Return the Deep Research report, if any, from the state of the widget that shows it."""
        state = as_dict(self.metadata.get("chatgpt_sdk")).get("widget_state")
        fields = as_dict(state) or json_object(as_text(state))
        report = as_dict(fields.get("report_message"))
        return Message(report).text() if report else ""

    def _search_results(self) -> str:
        groups = map(as_dict, as_list(self.metadata.get("search_result_groups")))
        entries = (as_dict(entry) for group in groups for entry in as_list(group.get("entries")))
        lines = (
            as_text(entry.get(key)) for entry in entries for key in ("title", "url", "snippet")
        )
        return "\n".join(filter(None, lines))

    def unknown_content(self, unknown: Counter[str]) -> str:
        """Return any content of an unknown type as JSON, and count its types in `unknown`."""
        if self.content_type not in _TEXT_FIELDS:
            unknown_items = [self.content]
        else:
            known = ("image_asset_pointer", "audio_transcription", *_RECORDINGS)
            objects = filter(None, map(as_dict, self._parts))
            unknown_items = [part for part in objects if part.get("content_type") not in known]
        unknown.update(as_text(item.get("content_type")) or "(no type)" for item in unknown_items)
        return "\n".join(to_json(item) for item in unknown_items)

    def _uploads(self) -> list[dict[str, Any]]:
        return list(filter(None, map(as_dict, as_list(self.metadata.get("attachments")))))

    def _image_parts(self) -> dict[str, dict[str, Any]]:
        return {
            asset_id(as_text(part.get("asset_pointer"))): part
            for part in map(as_dict, self._parts)
            if part.get("content_type") == "image_asset_pointer"
        }

    def images(self, assets: Assets) -> tuple[Image, ...]:
        """Return the message's images, counting once an upload that is also an image part."""
        parts = self._image_parts()
        uploads = {as_text(upload.get("id")): upload for upload in self._uploads()}
        images = []
        uploaded_images = [file_id for file_id, upload in uploads.items() if _is_image(upload)]
        for file_id in dict.fromkeys([*parts, *uploaded_images]):
            upload = uploads.get(file_id, {})
            generated = as_dict(as_dict(parts.get(file_id, {}).get("metadata")).get("dalle"))
            caption = as_text(upload.get("name")) or as_text(generated.get("prompt"))
            if len(caption) > _MAX_CAPTION_LENGTH:
                caption = f"{caption[: _MAX_CAPTION_LENGTH - 1]}…"
            images.append(assets.image(file_id, caption, as_text(upload.get("mime_type"))))
        return tuple(images)

    def attachment_note(self) -> str:
        """Return a line that names each upload that is not an image."""
        image_parts = self._image_parts()
        return "\n".join(
            f"Attached: {as_text(upload.get('name')) or as_text(upload.get('id'))}"
            for upload in self._uploads()
            if not _is_image(upload) and as_text(upload.get("id")) not in image_parts
        )


def _is_image(upload: dict[str, Any]) -> bool:
    return as_text(upload.get("mime_type")).startswith("image/")
