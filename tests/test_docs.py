"""The docs' links lead somewhere, and their reference and graphs are those of the code."""

import json
import re
import runpy
from urllib.parse import unquote, urlsplit

import pytest
from docs_pages import PAGES, anchors, blocks, every_page, links, text_of
from support import ROOT, quick_cli

import arena
from tasks.definitions import definition, definitions

GENERATE = runpy.run_path(str(ROOT / "docs/generate.py"))
TASKS = {task["name"]: task for task in json.loads(quick_cli("tasks", "--json").stdout)}


def targets(page):
    for link in map(urlsplit, links(page)):
        if not link.scheme:
            path = (page.parent / unquote(link.path)).resolve() if link.path else page
            yield path, unquote(link.fragment)


@every_page
def test_every_link_and_anchor_resolves(page):
    for path, anchor in targets(page):
        assert path.is_relative_to(ROOT)
        assert path.exists()
        assert not anchor or anchor in anchors(path), f"{path.name} has no #{anchor}"


def test_every_page_can_be_reached_from_the_readme():
    reached = [ROOT / "README.md"]
    for page in reached:
        reached += {path for path, _ in targets(page) if path in PAGES} - set(reached)
    assert set(reached) == set(PAGES)


def test_the_pages_that_the_code_names_exist():
    packages = ("arena", "graphs", "scoring", "tasks")
    files = [file for package in packages for file in (ROOT / package).rglob("*.py")]
    named = {name for file in files for name in re.findall(r"docs/[\w/-]+\.md", text_of(file))}
    assert named
    assert [name for name in named if not (ROOT / name).is_file()] == []


@every_page
def test_nothing_generated_is_stale_or_written_by_hand(page):
    text = text_of(page)
    is_current = text == GENERATE["current"](page)
    assert is_current, "The page is stale. Run: python docs/generate.py"
    if page.parent.name == "tasks":
        assert len(GENERATE["GRAPH"].findall(text)) == text.count("```mermaid")


def test_a_stale_graph_is_redrawn():
    page = "Before\n\n<!-- graph: pass -->\n```mermaid\n{}```\n\n```sh\narena tasks\n```\n"
    drawing = quick_cli("graph", "pass", "--format", "mermaid").stdout
    for stale in ("", "flowchart TD\n    a --> b\n"):
        assert GENERATE["redrawn"](page.format(stale)) == page.format(drawing)


@pytest.mark.parametrize("task", TASKS)
def test_a_task_has_a_row_and_a_page_with_its_graph(task):
    row = re.search(rf"(?m)^\| \[`{task}`\]\(([^)#]+).*\|(.*)\|$", text_of(ROOT / "docs/tasks.md"))
    assert row, f"docs/tasks.md has no row for {task}"
    assert {*re.findall(r"`(.+?)`", row[2]), "full"} == set(TASKS[task]["suites"])
    page = ROOT / "docs" / row[1]
    assert f"<!-- graph: {task} -->" in text_of(page)
    drawings = [text for language, text, _ in blocks(page) if language == "mermaid"]
    assert quick_cli("graph", task, "--format", "mermaid").stdout in drawings


def test_the_measures_that_are_defined_are_those_of_arena_metrics(tmp_path):
    rows = (f"{n % 2},{n % 3 % 2},0.{5 + n % 5}" for n in range(30))
    (table := tmp_path / "trials.csv").write_text(
        "\n".join(["stimulus,response,confidence", *rows])
    )
    scores = json.loads(quick_cli("metrics", table, "--json").stdout)
    assert {score["metric"] for score in scores} == set(definitions("measures"))


def test_every_row_of_the_profile_is_defined(tmp_path):
    profile = arena.run(agents="sim:ideal", limit=4, out=tmp_path, progress=False).profile
    assert len(profile) > 4
    assert [metric for metric in profile.metric if not definition("profile", metric)] == []
