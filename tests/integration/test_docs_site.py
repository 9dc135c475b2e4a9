"""The site that `make docs` has built, in a browser."""

import pytest
from playwright.sync_api import expect
from support import ROOT

SITE = ROOT / "build/docs/site"
ADDRESS = "http://localhost/"

pytestmark = pytest.mark.skipif(not SITE.exists(), reason="needs `make docs`")


@pytest.fixture
def page(new_page):
    """It gets the site's files, and a request for anything else fails the test."""
    page, outside = new_page(), []

    def serve(route):
        url = route.request.url
        if url.startswith(ADDRESS):
            route.fulfill(path=SITE / url.removeprefix(ADDRESS).partition("?")[0])
        else:
            outside.append(url)
            route.abort()

    page.context.route("**/*", serve)
    yield page
    assert outside == []


def test_search_leads_to_the_page_of_a_job(page):
    page.goto(f"{ADDRESS}limits.html")
    page.locator(".md-search__button").click()
    page.get_by_role("combobox", name="Search").fill("slurm")
    page.locator("a[href*='scale.html?h=']").first.click()
    expect(page.locator("h1")).to_contain_text("cluster")


def test_a_graph_is_drawn(page):
    page.goto(f"{ADDRESS}concepts.html")
    # The theme replaces the text with a drawing, which it keeps in a closed shadow root.
    assert page.locator("div.mermaid").bounding_box()["height"] > 300
    expect(page.locator("article")).not_to_contain_text("flowchart TD")


def test_a_link_to_a_source_file_shows_the_file(page):
    page.goto(f"{ADDRESS}format.html")
    page.locator("article a[href*='pieces.py']").click()
    first_line = (ROOT / "arena/store/pieces.py").read_text().splitlines()[0]
    expect(page.locator("article pre")).to_contain_text(first_line)
