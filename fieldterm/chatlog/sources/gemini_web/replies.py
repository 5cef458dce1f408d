"""A reply's HTML as Markdown."""

from urllib.parse import unquote

from bs4 import BeautifulSoup, ParserRejectedMarkup, Tag
from markdownify import MarkdownConverter


def _code_language(pre: Tag) -> str:
    classes = pre.code.get_attribute_list("class") if pre.code else []
    names = (name.removeprefix("language-") for name in classes if name.startswith("language-"))
    return next(names, "")


# Escapes would stop a search from finding `snake_case`, and would spoil formulas.
_CONVERTER = MarkdownConverter(
    heading_style="atx",
    bullets="-",
    escape_underscores=False,
    escape_asterisks=False,
    table_infer_header=True,
    code_language_callback=_code_language,
)


def convert_reply(html: str) -> tuple[str, list[str]]:
    """Return the Markdown, in which a picture is only its description, and the pictures' paths."""
    if not html.strip():
        return "", []
    try:
        soup = BeautifulSoup(f"<div>{html}", "html.parser")
    except ParserRejectedMarkup:
        return html.strip(), []
    paths = []
    for image in soup.find_all("img"):
        paths.append(unquote(str(image.get("src", ""))))
        image.replace_with(str(image.get("alt", "")))
    try:
        return _CONVERTER.convert_soup(soup).strip(), paths
    except (RecursionError, ValueError):  # Too deep, or a number that is not one.
        return soup.get_text().strip(), paths
