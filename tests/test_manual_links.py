"""Checks that every relative link in the manual and the README leads to a file and a heading."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
MANUAL = sorted(ROOT.glob("docs/*.md"))


def prose(page):
    """The page's text without its fenced code, where a # line is a comment and not a heading."""
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def relative_links(page):
    links = re.findall(r"\]\(([^)\s]+)\)", prose(page))
    return [link for link in links if "://" not in link]


def anchors(page):
    """The anchors that GitHub makes from the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    broken = []
    for link in relative_links(page):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


def test_every_link_leads_to_a_file_and_a_heading():
    pages = [*ROOT.glob("*.md"), *MANUAL]
    broken = [f"{page.relative_to(ROOT)}: {link}" for page in pages for link in broken_links(page)]
    assert broken == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "## The `read` command\n"
        "```sh\n# comment\n```\n"
        "[a](#the-read-command) [b](page.md) [c](https://example.org/x)\n"
        "[d](gone.md) [e](page.md#gone) [f](#comment)\n"
    )
    assert broken_links(page) == ["gone.md", "page.md#gone", "#comment"]


def test_the_table_of_contents_leads_to_every_page():
    """The page of each source is listed in sources.md, and every other page in README.md."""
    links = relative_links(ROOT / "docs/README.md") + relative_links(ROOT / "docs/sources.md")
    listed = {link.partition("#")[0] for link in links}
    assert {page.name for page in MANUAL} - listed == {"README.md"}
