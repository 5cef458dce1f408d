"""Turns HTML into Markdown. It runs as a child process, since a page can take minutes to parse."""

import json
import re
import signal
import sys
import warnings
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Comment, Tag
from markdownify import MarkdownConverter

_MAX_SECONDS = 60
_NOT_CONTENT = (
    "title, script, style, template, noscript, svg, iframe, nav, [hidden], [aria-hidden=true]"
)
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)


def convert(html: str, url: str) -> tuple[str, str]:
    """Return a page's title and its Markdown, with whole addresses in its links."""
    soup = BeautifulSoup(html, "html.parser")
    title = soup.title.get_text() if soup.title else ""
    if base := soup.select_one("base[href]"):
        url = _absolute(url, str(base["href"])) or url
    comments = [node for node in soup.descendants if isinstance(node, Comment)]
    for node in [*comments, *soup.select(_NOT_CONTENT), *soup.find_all(style=_HIDING_STYLE)]:
        node.extract()
    for name, attribute in (("a", "href"), ("img", "src")):
        for tag in soup.select(f"{name}[{attribute}]"):
            tag[attribute] = _absolute(url, str(tag[attribute]))
    converter = MarkdownConverter(
        heading_style="ATX",
        bullets="-",
        escape_underscores=False,
        code_language_callback=_code_language,
    )
    try:
        soup.smooth()  # Joins the white space around what was removed.
        text = converter.convert_soup(soup)
    except RecursionError:  # Tags that are never closed nest without limit.
        text = soup.get_text("\n", strip=True)
    return title, text.strip()


def _absolute(base: str, link: str) -> str:
    """Return "" for a link that cannot be fetched, such as a script or embedded data."""
    try:
        joined = urljoin(base, link.strip())
    except ValueError:
        return ""
    return joined if joined.startswith(("http://", "https://", "mailto:")) else ""


def _code_language(block: Tag) -> str:
    for tag in (block, *block.select("code")):
        for name in tag.get_attribute_list("class"):
            if name.startswith("language-"):
                return name.removeprefix("language-")
    return ""


if __name__ == "__main__":
    signal.alarm(_MAX_SECONDS)  # In case the parent dies before it can end this process.
    warnings.simplefilter("ignore")
    json.dump(convert(*json.load(sys.stdin)), sys.stdout)
