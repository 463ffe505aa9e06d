import re
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.pages import PAGES, ROOT, tokens


def links(page):
    """Each link or image that points into the project, as the file and the anchor in it."""
    for block in tokens(page):
        for token in block.children or ():
            address = token.attrs.get("href") or token.attrs.get("src")
            if address and not (parts := urlsplit(address)).scheme:
                yield (page.parent / unquote(parts.path)).resolve() if parts.path else page, parts.fragment


def anchors(page):
    headings = [text.content for mark, text in pairwise(tokens(page)) if mark.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    broken = [
        (file, anchor)
        for file, anchor in links(page)
        if not (file.exists() and file.is_relative_to(ROOT)) or (anchor and anchor not in anchors(file))
    ]
    assert not broken


def test_the_readme_leads_to_every_page():
    assert set(ROOT.glob("docs/*.md")) <= {file for file, _ in links(ROOT / "README.md")}


def test_every_image_is_shown():
    assert set(ROOT.glob("docs/images/*")) <= {file for page in PAGES for file, _ in links(page)}
