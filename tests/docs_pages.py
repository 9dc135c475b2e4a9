"""The README and the pages under docs/, parsed as Markdown."""

import re
from collections import Counter
from functools import cache

import pytest
from markdown_it import MarkdownIt
from support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def each_of(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


every_page = each_of(PAGES)


def text_of(page):
    return page.read_text(encoding="utf-8")


@cache
def _tokens(page):
    return MarkdownIt().enable("table").parse(text_of(page))


def blocks(page):
    """Each code block's language, text and first line's number."""
    found = [token for token in _tokens(page) if token.type in ("fence", "code_block")]
    return [(token.info, token.content, token.map[0] + 2) for token in found]


def assert_shown(block, printed):
    """In a block of output, "..." stands for any text."""
    shown = ".*".join(re.escape(part.strip("\n")) for part in block.split("..."))
    assert re.search(shown, printed, re.DOTALL), f"{block}\nis not in\n{printed}"


def links(page):
    inline = [child for token in _tokens(page) for child in token.children or ()]
    return [each.attrs[name] for each in inline for name in ("href", "src") if name in each.attrs]


def anchors(page):
    """As GitHub makes them from the headings."""
    tokens, seen = _tokens(page), Counter()
    for place, token in enumerate(tokens):
        if token.type == "heading_open":
            words = "".join(child.content for child in tokens[place + 1].children)
            name = re.sub(r"[^\w\- ]", "", words.lower()).replace(" ", "-")
            yield f"{name}-{seen[name]}" if seen[name] else name
            seen[name] += 1
