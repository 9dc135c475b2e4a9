"""The viewer's colours and layout, in Chromium."""

import re

from browsing import DESKTOP, PHONE, serving
from support import ROOT
from viewing import record, traces

STYLES = [
    path for part in ("web", "viewer", "study") for path in ROOT.glob(f"arena/{part}/*/*.css")
]
# The least contrast of any text with what lies behind it, by WCAG 2's formula.
CONTRAST = """() => {
  const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const linear = (c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
  const light = (colour) => [0.2126, 0.7152, 0.0722]
    .reduce((sum, weight, at) => sum + weight * linear(channels(colour)[at] / 255), 0.05);
  const behind = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return channels(colour)[3] === 0 ? behind(element.parentElement) : colour;
  };
  return [...document.body.querySelectorAll("*")]
    .filter((each) => [...each.childNodes].some((n) => n.nodeType === 3 && n.data.trim()))
    .map((each) => {
      const style = getComputedStyle(each);
      const ink = each instanceof SVGTextElement ? style.fill : style.color;
      const ratio = light(ink) / light(behind(each));
      return [Math.max(ratio, 1 / ratio), each.outerHTML.slice(0, 80)];
    })
    .sort((a, b) => a[0] - b[0])[0];
}"""


def test_every_colour_is_defined_for_both_themes():
    assert len(STYLES) >= 4
    for path in STYLES:
        values = " ".join(re.findall(r":([^;{}]*)[;}]", path.read_text()))
        rest = re.sub(r"light-dark\(.*?\)", "", values)
        assert not re.findall(r"#[0-9a-f]{3,8}\b|\b(?:white|black)\b|\b(?:rgb|hsl)", rest), path


def test_both_themes_are_legible_and_branches_stack_on_a_phone(new_page):
    tasks, settings = ["revision", "council"], {"council.size": 3}
    run = record("r", tasks=tasks, agents="sim:pushover", limit=4, settings=settings)
    revision, council = (traces(run, task=task)[0].id for task in tasks)
    page = new_page(viewport=DESKTOP, color_scheme="dark")

    def paper():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    def columns():
        threads = page.locator(".threads").last.locator(".thread").all()
        return len({thread.bounding_box()["x"] for thread in threads})

    with serving("view", run) as (url, _):
        page.goto(url)
        for is_light in (False, True):
            for path in ("episodes", f"episodes/{council}", f"episodes/{revision}"):
                page.goto(url + path)
                assert (paper() == "rgb(255, 255, 255)") == is_light
                ratio, where = page.evaluate(CONTRAST)
                assert ratio >= 4.5, where
            page.get_by_role("button", name="Theme").click()
        page.keyboard.press("o")
        assert page.locator(".conversation details[open]").count() > 0
        assert page.locator(".conversation details:not([open])").count() == 0
        assert columns() == 2
        page.set_viewport_size(PHONE)
        assert columns() == 1
