"""The report as a reader meets it: in a browser, and as files for a paper."""

import re
from xml.etree import ElementTree

import pytest
from browsing import DESKTOP, HOSTILE, PHONE, overflows
from reported import known_run, numbers, table

from arena.report import svg


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return known_run(tmp_path_factory.mktemp("known"))


def test_a_mark_stands_where_its_axis_says(known, new_page):
    page = new_page()
    page.goto((known[0].path / "report.html").as_uri())
    panel = page.get_by_label("Confidence against accuracy: m", exact=True)

    def centre(element):
        box = element.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    (left, _), (_, bottom) = map(centre, panel.get_by_text("0", exact=True).all())
    (right, _), (_, top) = map(centre, panel.get_by_text("1", exact=True).all())
    marks = map(centre, panel.locator("path[fill='#0072b2']").all())
    read = [((x - left) / (right - left), (bottom - y) / (bottom - top)) for x, y in marks]
    assert read == [pytest.approx(point, abs=0.01) for point in ((0.4, 0.25), (0.8, 0.75))]


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_it_opens_with_the_network_off(known, new_page, viewport):
    run, _ = known
    page, requests = new_page(viewport=viewport, offline=True), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((run.path / "report.html").as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert requests == [page.url]
    assert not overflows(page)
    assert not page.locator("script, img, image, iframe, svg a, svg [id]").count()
    policy = page.locator("meta[http-equiv=Content-Security-Policy]").get_attribute("content")
    assert policy.startswith("default-src 'none'")

    assert page.locator("#figure-revision-map svg").get_by_text("sim:stubborn").count() == 1

    first, second, _, last = (each.inner_text() for each in page.locator(".sentence").all())
    assert first.startswith("m tends to know when it is wrong")
    assert second.startswith(HOSTILE.replace("\x1b", "\\x1b"))
    assert last.startswith("sim:ideal simulated")


def test_the_pages_links_give_the_exported_files(known, new_page):
    page = new_page(offline=True)
    page.goto((known[0].path / "report.html").as_uri())
    for name in ("revision-flows.svg", "revision-flows.csv"):
        with page.expect_download() as download:
            page.get_by_role("link", name=name).click()
        assert download.value.path().read_bytes() == (known[1] / name).read_bytes()


def test_hostile_names_stay_text_in_the_files(known):
    run, paper = known
    for path in paper.glob("*.svg"):
        drawing = ElementTree.parse(path).getroot()
        tags = {element.tag.partition("}")[2] for element in drawing.iter()}
        assert tags <= {"svg", "title", "desc", "g", "rect", "path", "line", "text", "tspan"}
        shown = "".join("".join(drawing.itertext()).split())
        assert "onerror=alert(1)>" in shown and "${1+1}" in shown, path
    cells = [cell for path in paper.glob("*.csv") for cell in path.read_text().split(",")]
    assert not any(re.match(r'"?[=+@]', line) for cell in cells for line in cell.splitlines())
    assert "\x1b" not in "".join(cells) + (run.path / "report.html").read_text()
    assert table("cost", paper, agent="'" + HOSTILE.replace("\x1b", "\\x1b"))
    assert min(numbers(table("revision-belief-change", paper), "x"))[0] < 0


def test_a_chart_can_load_no_data(server):
    with pytest.raises(OSError, match="not allowed"):
        svg.render_svgs([{"data": {"url": f"{server.url}/data.json"}, "mark": "point"}])
