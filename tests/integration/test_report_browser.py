"""The report as a reader meets it: in a browser, and as files for a paper."""

import math
import re
from xml.etree import ElementTree

import pytest
from browsing import DESKTOP, HOSTILE, PHONE, overflows
from reported import known_run, numbers, table

from arena.report import svg
from arena.report.chart_style import looks_of
from arena.report.map_chart import map_chart
from arena.report.parts import NamedAgent
from scoring.stats.estimates import Score
from tasks.parts.figures import Map


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return known_run(tmp_path_factory.mktemp("known"))


def test_a_mark_stands_where_its_axis_says(known, new_page):
    page = new_page()
    page.goto((known[0].path / "report.html").as_uri())
    panel = page.get_by_label("Confidence against accuracy", exact=True).locator("svg:visible")

    def centre(element):
        box = element.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    (left, _), (_, bottom) = map(centre, panel.get_by_text("0", exact=True).all())
    (right, _), (_, top) = map(centre, panel.get_by_text("1", exact=True).all())
    # All agents share the panel. The first is blue, and its last mark is in the legend.
    *marks, _ = map(centre, panel.locator("path[fill='#0072b2']").all())
    read = [((x - left) / (right - left), (bottom - y) / (bottom - top)) for x, y in marks]
    assert read == [pytest.approx(point, abs=0.01) for point in ((0.4, 0.25), (0.8, 0.75))]
    assert "The same curve: m and =1+1" in panel.text_content()
    curves = panel.locator("path[stroke-dasharray]").all()
    for cue in ("stroke", "stroke-dasharray"):
        assert len({curve.get_attribute(cue) for curve in curves}) == len(curves) == 4


def test_a_link_and_printing_open_a_folded_section(known, new_page):
    page, address = new_page(), (known[0].path / "report.html").as_uri()
    page.goto(address)
    cost, commands = page.locator("#cost table"), page.locator("#settings pre").first
    assert page.locator("#figure-revision-map").is_visible() and not cost.is_visible()
    page.goto("about:blank")
    page.goto(f"{address}#cost")
    assert page.locator("details[open] > #cost").count() and not commands.is_visible()
    page.emulate_media(media="print")
    assert commands.evaluate("element => element.checkVisibility()")


def test_figures_follow_the_theme_but_print_light(known, new_page):
    page = new_page(color_scheme="dark")
    page.goto((known[0].path / "report.html").as_uri())

    def brightness():
        """Of the page, and of a figure's background and text."""
        colours = page.evaluate(
            """() => [getComputedStyle(document.body).backgroundColor, ...["rect", "text"].map(
                tag => getComputedStyle(document.querySelector(`.panel ${tag}`)).fill)]"""
        )
        return ["light" if int(re.search(r"\d+", each)[0]) > 128 else "dark" for each in colours]

    assert brightness() == ["dark", "dark", "light"]
    page.emulate_media(media="print")
    assert brightness() == ["light", "light", "dark"]


def test_no_label_of_a_crowded_map_stands_by_anothers_point(new_page):
    places = {"a": (0.1, 0.9), "twin of a": (0.1, 0.9), "b": (0.15, 0.92), "c": (0.12, 0.82)}
    places["far away"] = 0.9, 0.1
    data = {
        NamedAgent(name, False): tuple(Score("", x, x - 0.05, x + 0.05, 9) for x in place)
        for name, place in places.items()
    }
    figure = Map(name="", title="", caption="", x="", y="", x_title="x", y_title="y")
    page = new_page()
    page.set_content(svg.render_svgs([map_chart(figure, data, {}, looks_of([*data]), 350)])[0])
    marks = [each.bounding_box() for each in page.locator("path[fill-opacity]").all()]
    points = [(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2) for box in marks]
    for name in places:
        box = page.get_by_text(name, exact=True).bounding_box()
        gaps = [
            math.hypot(
                max(box["x"] - x, x - box["x"] - box["width"], 0),
                max(box["y"] - y, y - box["y"] - box["height"], 0),
            )
            for x, y in points
        ]
        assert min(gaps) > 3
        # One that stands clear of all points has only its leader line to go by.
        assert min(gaps) > 25 or [*places.values()][gaps.index(min(gaps))] == places[name]


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_it_opens_with_the_network_off(known, new_page, viewport):
    run, _ = known
    page, requests = new_page(viewport=viewport, offline=True), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((run.path / "report.html").as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert requests == [page.url]
    assert not overflows(page)
    for panel in page.locator(".panel").all():
        drawing = panel.locator("svg:visible")
        width = drawing.bounding_box()["width"]
        assert width == pytest.approx(panel.bounding_box()["width"], abs=1)
        assert width / float(drawing.get_attribute("width")) > 0.85, "its text is too small"
    assert not page.locator("script, img, image, iframe, svg a, svg [id]").count()
    policy = page.locator("meta[http-equiv=Content-Security-Policy]").get_attribute("content")
    assert policy.startswith("default-src 'none'")

    assert page.locator("#figure-revision-map svg:visible").get_by_text("sim:stubborn").count() == 1

    first, second, _, last = (each.inner_text() for each in page.locator(".sentence").all())
    assert first.startswith("m tends to know when it is wrong")
    assert second.startswith(HOSTILE.replace("\x1b", "\\x1b"))
    assert last.startswith("sim:ideal simulated")


def test_the_pages_links_give_the_exported_files(known, new_page):
    page = new_page(offline=True)
    page.goto((known[0].path / "report.html").as_uri())
    for name in ("revision-map.svg", "revision-map.csv"):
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
        # A narrow label loses the middle of a long name.
        assert all(part in shown for part in ("<imgsrc=x", "</script>", "${1+1}")), path
    cells = [cell for path in paper.glob("*.csv") for cell in path.read_text().split(",")]
    assert not any(re.match(r'"?[=+@]', line) for cell in cells for line in cell.splitlines())
    assert "\x1b" not in "".join(cells) + (run.path / "report.html").read_text()
    assert table("cost", paper, agent="'" + HOSTILE.replace("\x1b", "\\x1b"))
    assert min(numbers(table("revision-belief-change", paper), "warranted_change"))[0] < 0


def test_a_chart_can_load_no_data(server):
    with pytest.raises(OSError, match="not allowed"):
        svg.render_svgs([{"data": {"url": f"{server.url}/data.json"}, "mark": "point"}])
