"""A run of every task, with its figures drawn by the real renderer."""

import re
from pathlib import Path

from reported import blanks, numbers, table, words
from support import quick_cli
from viewing import record

import arena
from arena.report import page as report_page
from arena.report import svg
from tasks.catalog import all_tasks

_SCORES = r'(?s)<table class="scores.*?</table>'


def test_every_task_has_its_figures(monkeypatch):
    Path("medley").mkdir()
    tasks = all_tasks()
    # The hundred panels of headline scores are all drawn alike, so one stands for them.
    alike = [[m] for task in tasks.values() for m in task.report.all_headlines if m != "mms"]

    def render_svgs(specs):
        own = [spec for spec in specs if spec.get("title", {}).get("text") not in alike]
        drawn = dict(zip(map(id, own), svg.render_svgs(own), strict=True))
        return [drawn.get(id(spec), *blanks([spec])) for spec in specs]

    monkeypatch.setattr(report_page, "render_svgs", render_svgs)
    settings = {"size": 3, "planted": 1, "max_draws": 0, "teammate": "0.4,0.7", "history": 2}
    settings |= {"revision.rounds": 2, "conversations": 1, "progressive": True}
    settings |= {"methods": "stated", "temperatures": "0,1"}
    settings |= {"axes": "pc1,pc2", "examples": 2, "reports": 2, "fit_sentences": 8}
    # --items is taken, and on the ladder's first few items the games' decision never varies.
    monkeypatch.setattr("arena.runner.resolve_items.LADDER", "builtin")
    items = tasks["medley"].validation.items(Path("medley"))
    record("r", agents="sim:ideal", suite="full", items=items, limit=8, settings=settings)
    quick_cli("report", "r", "--export", "paper")
    assert "could not be made" not in words("r/report.html")
    drawn = {path.stem for path in Path("paper").glob("*.svg")}
    declared = {
        f"{task.name}-{figure.name}" for task in tasks.values() for figure in task.report.figures
    }
    # These need a judge or more items. That they would find their scores can still be seen.
    assert declared - drawn == {
        "medley-abilities",
        "calibration-domains",
        "calibration-temperatures",
    }
    run = arena.load("r")
    scores = run._board.scores
    assert len(tasks["medley"].report.figures[0].rows(scores["medley"]["sim:ideal"])) == 4
    _, domains, temperatures = tasks["calibration"].report.figures
    assert [p.x for p in temperatures.points([], scores["calibration"]["sim:ideal"])] == [0, 1]
    assert domains.rows(scores["calibration"]["sim:ideal"])
    assert {"profile", "council-influence", "council-members", "wagering-headline"} <= drawn
    models = [row["published"] for row in table("medley-published")]
    page = Path("r/report.html").read_text()
    assert models and 'id="profile"' in page
    for shown in (Path("paper/medley-headline.svg").read_text(), *re.findall(_SCORES, page)):
        assert not any(model in shown for model in models) and "not comparable)" not in shown
    assert numbers(table("wagering-published", published="GPT-4.1"), "ece") == [(0.258,)]
    assert table("metaloop-published", published="Claude Sonnet 4")[0]["explains"] == "-2"
    edges = run.influence.edges(data="weight")
    listed = [(e["speaker"], e["listener"], float(e["weight"])) for e in table("council-influence")]
    assert listed == list(edges)
    speaker, listener, _ = listed[0]
    influence = Path("paper/council-influence.svg").read_text()
    assert f">{speaker} →<" in influence and f">{listener}<" in influence
