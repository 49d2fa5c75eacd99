"""Every relative link in the README and the docs leads to a file, and to a heading if it has an anchor."""

import re
from collections import Counter
from urllib.parse import unquote, urlsplit

import pytest

from cli_support import ROOT

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """The anchors that GitHub gives to the headings. A repeated one gets -1, -2 and so on."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    titles = (re.sub(r"\]\([^)]*\)", "", heading).lower() for heading in headings)
    counts = Counter(re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles)
    return {f"{name}-{number}" if number else name for name, count in counts.items() for number in range(count)}


def links(page):
    """The file and the anchor of each relative link or image."""
    targets = map(urlsplit, re.findall(r"\]\(([^)\s]+)", re.sub(r"`[^`\n]*`", "", prose(page))))
    return [((page.parent / unquote(target.path)).resolve() if target.path else page, target.fragment)
            for target in targets if not target.scheme]


def broken_links(page):
    return [(file.name, anchor) for file, anchor in links(page)
            if not file.exists() or (anchor and file.suffix == ".md" and anchor not in anchors(file))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_resolves(page):
    assert broken_links(page) == []


def test_the_readme_links_to_every_page():
    assert set(PAGES) - {file for file, _ in links(README)} == {README}


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# With `--tls`\n# Twice\n# Twice\n```sh\n# comment [a](in-code.md)\n```\n"
                    "[a](#with---tls) [b](page.md#twice-1) [c](https://example.com/x.md) `[d](quoted.md)`\n"
                    "[e](#comment) ![f](gone.png) [g](page.md#twice-2)\n")
    assert broken_links(page) == [("page.md", "comment"), ("gone.png", ""), ("page.md", "twice-2")]
