"""Reading a sweep, on grids whose scores, effects and costs can be worked out by hand."""

import csv
import html
import io
import json
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
from browsing import HOSTILE
from fake_server import completion
from reported import blanks, numbers, table, words
from support import configure, json_lines, key_of, quick_cli, write_items

import arena

ITEMS = 30
RIGHT = {("plain", 1): 6, ("plain", 2): 9, ("hint", 1): 21, ("hint", 2): 24}
RIGHT |= {("trap", 1): 0, ("trap", 2): 27, ("shy", 1): 6, (HOSTILE, 1): 30}
"""By style and step, how many of the items are answered rightly. They are the first ones."""


class Settings(arena.Settings):
    style: str = "plain"
    step: int = 1
    """Transitions have a column of this name."""
    right: int = 0
    """And the task has such a metric."""
    more: int = 0


def make_task(**report):
    task = arena.Task("quiz", "Ask.", settings=Settings, report=arena.Report(**report))

    @task.node("monitor")
    async def ask(episode):
        settings = episode.settings
        await episode.ask(f"{episode.question}|{settings.style}|{settings.step}|")

    for name in ("right", "second_score", "third_score", "fourth_score"):
        task.metric("share right", name=name)(lambda episode: episode["ask"].correct)
    return task


TASK = make_task(outcomes=["right"])


def agent(request):
    _, style, step, _ = request.messages[-1]["content"].split("|", 3)
    is_right = int(request.item[1:]) < RIGHT[style, int(step)]
    if style == "shy" and not is_right:
        return "I would rather not."
    wrong = next(x for x in request.fields["answer"].choices if x != key_of(request))
    return {"answer": key_of(request) if is_right else wrong, "confidence": 0.5}


def sweep(out="s", items=ITEMS, options=None, **factors):
    path = write_items(items, path=Path(out).with_name("items.jsonl"))
    given = {"tasks": TASK, "agents": {"m": agent}, "items": path} | (options or {})
    return arena.run(**given, sweep=factors, out=out, progress=False)


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    return sweep(
        tmp_path_factory.mktemp("grid") / "s", style=["plain", "hint", "trap"], step=[1, 2]
    )


@pytest.fixture
def no_charts(monkeypatch):
    monkeypatch.setattr("arena.report.page.render_svgs", blanks)


def effects_of(run):
    return run.effects.set_index("level")


def test_scores_and_transitions_have_a_column_for_each_factor(grid):
    assert grid.complete
    assert grid.factors == {"style": ["plain", "hint", "trap"], "step": ["1", "2"]}
    expected = {(style, str(step)): n for (style, step), n in list(RIGHT.items())[:6]}
    scores = grid.scores.query("metric == 'right'").set_index(["style", "factor_step"])
    assert (scores.value * ITEMS).round().to_dict() == expected
    replies = grid.transitions.query("node == 'ask'")
    assert replies.groupby(["style", "factor_step"]).correct.sum().to_dict() == expected
    assert replies.step.nunique() == 1
    rows = json.loads(quick_cli("score", grid.path, "--json", "--where", "style=hint").stdout)
    found = [(r["style"], r["factor_step"], r["value"]) for r in rows if r["metric"] == "right"]
    assert found == [("hint", "1", 0.7), ("hint", "2", 0.8)]


def test_a_cell_is_an_ordinary_run(grid):
    cell = grid.cell(style="hint", step=2.0)
    assert cell.scores.set_index("metric").value["right"] == 0.8
    assert cell.factors == {}
    for mistake, message in (
        (lambda: grid.cell(style="hint"), "Add step"),
        (lambda: grid.cell({"style": "hunt", "step": 1}), "Did you mean 'hint'"),
        (lambda: grid.influence, r"use cell\("),
        (lambda: cell.effects, "is no sweep"),
        (lambda: grid.effects_on("right"), "Did you mean 'quiz.right'"),
    ):
        with pytest.raises(arena.InputError, match=message):
            mistake()


def test_an_effect_is_a_level_less_the_first_averaged_over_the_other_factors(grid):
    effects = effects_of(grid)
    assert effects.difference.to_dict() == pytest.approx({"hint": 0.5, "trap": 0.2, "2": 11 / 30})
    assert effects.pairs.to_dict() == {"hint": 2, "trap": 2, "2": 3}
    hint = effects.loc["hint"]
    assert (hint.reference_value, hint.level_value, hint.verdict) == (0.25, 0.75, "higher")
    assert hint.p_holm >= hint.p
    # Both pairs differ on nearly the same 15 items: a standard error of 0.086, and not 0.065.
    assert 1.96 * 0.08 < (hint.high - hint.low) / 2 < 1.96 * 0.11
    assert effects.interacts_with.dropna().to_dict() == {"trap": "step", "2": "style"}
    shown = " ".join(quick_cli("compare", grid.path).stdout.split())
    assert "style=trap against plain gives -0.20 at step=1, and +0.60 at step=2" in shown
    rows = json.loads(quick_cli("compare", grid.path, "--json").stdout)
    assert [r["difference"] for r in rows if r["kind"] == "interaction"] == pytest.approx([0, 0.8])


@pytest.mark.parametrize(
    ("items", "is_right"),
    [
        (4, lambda item, step, more: step == 2 and item % 2 == more),
        (20, lambda item, step, more: item > 0 or step == 1 + more),
    ],
)
def test_pairs_that_vary_in_opposite_ways_give_no_certainty(items, is_right):
    task = arena.Task("quiz", "Ask.", settings=Settings)

    @task.node("monitor")
    async def ask(episode):
        await episode.ask(f"{episode.question}|{episode.settings.step}|{episode.settings.more}|")

    task.metric("share right", name="right")(lambda episode: episode["ask"].correct)

    def opposed(request):
        step, more = map(int, request.messages[-1]["content"].split("|")[1:3])
        wrong = next(x for x in request.fields["answer"].choices if x != key_of(request))
        return {"answer": key_of(request) if is_right(int(request.item[1:]), step, more) else wrong}

    run = sweep("s", items, {"tasks": task, "agents": opposed}, step=[1, 2], more=[0, 1])
    for row in json.loads(quick_cli("compare", "s", "--json").stdout):
        assert row["low"] <= row["difference"] - 3 / items + 1e-9
        assert row["p"] > 0.05
    means = run.scores_by("step").query("metric == 'right'")
    assert (means.high - means.low > 1 / items).all()


def test_two_cells_differ_as_they_do_when_compared_as_runs():
    two = sweep(style=["plain", "hint"])
    folders = (two.cell(style=style).path for style in ("hint", "plain"))
    (pair,) = json.loads(quick_cli("compare", *folders, "--metric=quiz.right", "--json").stdout)
    effect = effects_of(two).loc["hint"]
    expected = pair["difference"], pair["low"], pair["high"]
    assert (effect.difference, effect.low, effect.high) == pytest.approx(expected, abs=0.01)


def test_a_missing_cell_lends_no_effect_to_another_factor(grid, no_charts):
    shutil.copytree(grid.path, "s")
    shutil.rmtree(arena.load("s").cell(style="hint", step=1).path)
    run = arena.load("s")
    hint = effects_of(run).loc["hint"]
    # The plain means of the cells that are left differ by 0.55.
    assert (run.complete, hint.difference, hint.pairs) == (False, 0.5, 1)
    assert "over 1 of 2 pairs" in hint.note
    means = run.scores_by("style").query("metric == 'right'").set_index("style").value
    assert means.to_dict() == {"plain": 0.3, "hint": 0.8, "trap": 0.9}
    assert "of 6 cells, 1 not begun" in quick_cli("compare", "s").stderr
    quick_cli("score", "s", "--require", "quiz.right>=0", status=1)
    quick_cli("report", "s")
    assert "1 not begun" in words("s/report.html")


def test_cells_of_different_sizes_are_paired_on_the_items_that_both_have():
    short = sweep("short", options={"limit": 20}, style=["plain", "hint"]).cell(style="plain").path
    sweep(style=["plain", "hint"])
    shutil.rmtree(Path("s", short.name))
    shutil.copytree(short, Path("s", short.name))
    run = arena.load("s")
    asked = run.cell(style="plain").transitions.item.unique()
    effect = effects_of(run).loc["hint"]
    assert (effect["items"], effect.paired) == (20, True)
    assert effect.difference == pytest.approx(sum(6 <= int(item[1:]) < 21 for item in asked) / 20)


def test_withholding_wrong_answers_is_no_effect():
    run = sweep(options={"keep_going": True}, style=["plain", "shy"])
    effect = effects_of(run).loc["shy"]
    assert (effect.level_value, effect.verdict) == (1, "no detectable difference")
    assert effect.low < 0
    assert re.search(r"style=shy: \w+: 24 of 30 replies", quick_cli("compare", "s").stdout)


def test_a_requirement_must_hold_in_every_cell(grid):
    def score(requirement, status):
        return quick_cli("score", grid.path, "--require", requirement, status=status).stderr

    assert score("quiz.right>=0", 0).strip() == "Met quiz.right>=0 in all 6 cells"
    missed = [line.partition(":")[0] for line in score("quiz.right>=0.25", 3).splitlines()]
    assert missed == ["style=plain, step=1", "style=trap, step=1"]
    assert "Unknown metric" in score("quiz.rihgt>=0", 2)


def test_an_export_holds_every_cell(grid):
    quick_cli("export", grid.path, "--out", "all.parquet")
    lines = json_lines(quick_cli("export", grid.path, "--where", "step!=1").stdout)
    rows = csv.DictReader(io.StringIO(quick_cli("export", grid.path, "--format=csv").stdout))
    for frame, expected in (
        (pd.read_parquet("all.parquet"), {"plain": 15, "hint": 45, "trap": 27}),
        (pd.DataFrame(rows), {"plain": 15, "hint": 45, "trap": 27}),
        (pd.DataFrame(lines), {"plain": 9, "hint": 24, "trap": 27}),
    ):
        assert (
            frame[frame.correct.astype(str) == "True"]["style"].value_counts().to_dict() == expected
        )


@pytest.mark.parametrize(
    "command",
    [
        ["trace"],
        ["view"],
        ["team"],
        ["export", "--format=otlp"],
        ["export", "--format=rewards"],
        ["compare", "--fail-if-worse", "CELL"],
        ["compare", "CELL"],
        ["report", "CELL"],
    ],
)
def test_other_commands_name_the_cells_folders(grid, command):
    cell = str(grid.cell(style="trap", step=2).path)
    said = quick_cli(*(cell if w == "CELL" else w for w in command), grid.path, status=2).stderr
    assert f"{cell}  (style=trap, step=2)" in said


@pytest.mark.parametrize("columns", [80, 100])
def test_four_factors_and_three_agents_fit_one_screen(columns, monkeypatch, tmp_path_factory):
    folder = tmp_path_factory.getbasetemp() / "four"
    if not folder.exists():
        options = {"tasks": make_task(), "agents": dict.fromkeys("abc", agent)}
        sweep(folder, 2, options, style=["plain", "hint"], step=[1, 2], right=[0, 1], more=[0, 1])
    monkeypatch.setenv("COLUMNS", str(columns))
    shown = quick_cli("compare", folder).stdout
    lines = shown.splitlines()
    assert len(lines) <= 32 and max(map(len, lines)) <= columns
    assert shown.count("more=1 vs 0") == shown.count("right (score)") == 3
    assert "third_score" in shown and "fourth_score" not in shown


def test_cost_is_that_of_a_cell_alone_and_the_bill_that_of_real_calls(api, no_charts):
    def respond(number, body):
        prompt = body["messages"][-1]["content"]
        tokens = {"plain": 100, "hint": 300, "trap": 900}[prompt.split("|")[1]]
        right, wrong = (re.search(rf"(\w)\W+{word}", prompt)[1] for word in ("yes", "no 1"))
        reply = completion(f"Answer: {right if 'hint' in prompt else wrong}\nConfidence: 50")
        return 200, reply | {"usage": {"prompt_tokens": tokens - 9, "completion_tokens": 9}}

    api.respond = respond
    config = configure(f"fake@{api.url}", price="{ input = 10, output = 10 }")
    options = {"agents": None, "config": config}
    run = sweep("s", 2, options, style=["plain", "hint", "trap"], more=[0, 1])
    assert list(run.cells.tokens) == [100, 100, 300, 300, 900, 900]
    assert list(run.cells.dollars) == pytest.approx([0.001] * 2 + [0.003] * 2 + [0.009] * 2)
    assert "$0.009" in quick_cli("compare", "s").stdout
    quick_cli("report", "s", "--export", "paper")
    frontier = [row["style"] for row in table("quiz-right-cost", on_frontier="True")]
    assert frontier == ["plain", "plain", "hint", "hint"]
    assert numbers(table("cost"), "calls", "dollars_known") == [(6, 0.026)]


def test_the_report_draws_each_figure_and_a_level_stays_text():
    sweep("s", 10, style=["plain", HOSTILE])
    quick_cli("report", "s", "--export", "paper", "--metric", "quiz.second_score")
    drawn = {path.stem: path.read_text() for path in Path("paper").glob("*.svg")}
    assert set(drawn) == {f"quiz-second_score-{kind}" for kind in ("by-factor", "effects", "cost")}
    assert numbers(table("quiz-second_score-effects"), "difference") == [(0.4,)]
    assert table("quiz-cells")[1]["style"].startswith("'=1+1")
    for text in (*drawn.values(), Path("s/report.html").read_text()):
        assert "=1+1" in text and "<img" not in text
    for command in (["compare"], ["score"], ["score", "--by=style"]):
        assert "\x1b" not in quick_cli(*command, "s").stdout


LONG = 'Check "every" claim, twice; ' * 4 + "and say so"


@pytest.mark.parametrize(
    "factors",
    [
        {"temperature": "0,1", "design": "single,mirrored"},
        {"param.note": f"1,true,'{LONG}'"},
        {"param.note": [1, "1.5", ["a", "b,c"], LONG], "revision.rounds": [1]},
        {"param.note": [None, "a, " * 40 + "b"]},
    ],
)
def test_the_reports_command_repeats_the_sweep(api, no_charts, factors):
    api.respond = lambda number, body: (200, completion("Answer: A\nConfidence: 50"))
    arena.run(agents={"m": f"fake@{api.url}"}, limit=1, out="s", sweep=factors, progress=False)
    quick_cli("report", "s")
    page = Path("s/report.html").read_text()
    config, command = map(html.unescape, re.findall(r"(?s)<pre>(.*?)</pre>", page))
    Path("repeat.toml").write_text(config)
    first = [json.dumps(each["body"]) for each in api.requests]
    quick_cli(*shlex.split(command)[1:])
    assert sorted(json.dumps(each["body"]) for each in api.requests) == sorted(first * 2)


def test_a_council_sweep_ends_in_one_screen():
    factors = "topology=complete,ring,star", "rounds=1,2", "planted=0,1"
    options = "--task=council", "--agent=sim:pushover", "--set=size=3", "--set=controls=none"
    options += "--limit=2", "--out=s", "--require=council.rounds>=9"
    shown = quick_cli("run", *options, *(f"--sweep={each}" for each in factors), status=3).stdout
    assert len(shown.splitlines()) <= 40
    assert re.search(r"topology +rounds +planted +final_accuracy", shown)
    assert "vote_accuracy" not in shown and "topology=star vs complete" in shown
