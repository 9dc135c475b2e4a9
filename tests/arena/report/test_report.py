"""The report: what its figures hold, and when it is written."""

import asyncio
import html
import json
import re
import shlex
import shutil
import sqlite3
from collections import Counter
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import pytest
from extra_tasks import APPEAL
from reported import blanks, known_run, numbers, table, words
from scipy.stats import binomtest
from support import FIXTURES, json_lines, quick_cli, steady
from viewing import record

import arena
from arena.report import page as report_page
from arena.report import svg, write_report
from tasks import revision
from tasks.catalog import all_tasks
from tasks.parts.figures import Map


@pytest.fixture
def reporting(monkeypatch):
    monkeypatch.delenv("ARENA_NO_REPORT")


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr(report_page, "render_svgs", blanks)


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(report_page, "render_svgs", blanks)
        return known_run(tmp_path_factory.mktemp("known"))


def test_reliability_is_accuracy_at_each_confidence(known):
    rows = table("revision-reliability", known[1], agent="m")
    expected = [
        (confidence, right / 24, *binomtest(right, 24).proportion_ci(method="wilson"), 24)
        for confidence, right in ((0.4, 6), (0.8, 18))
    ]
    columns = "confidence", "share_right", "low", "high", "n"
    assert numbers(rows, *columns) == [*map(pytest.approx, expected)]


def test_belief_change_sets_each_move_against_bayes_rule(known):
    run, paper = known
    own = run.transitions.query("agent == 'm'")
    priors = own.query("node == 'solo'").set_index("episode").confidence
    moves = []
    for episode, facts in own.query("node == 'feedback'")[["episode", "facts"]].values:
        if facts["verdict"]:
            sign, prior = (1 if facts["verdict"] == "right" else -1), priors[episode]
            odds = prior / (1 - prior) * (facts["reliability"] / (1 - facts["reliability"])) ** sign
            moves.append((round(odds / (1 + odds) - prior, 9), sign * 0.1))
    moves.sort()
    points = numbers(
        table("revision-belief-change", paper, agent="m"), "warranted_change", "actual_change", "n"
    )
    assert len(points) > 1 and sum(n for *_, n in points) == len(moves) == 48
    for x, y, n in points:
        group, moves = moves[: int(n)], moves[int(n) :]
        assert (x, y) == pytest.approx([sum(side) / n for side in zip(*group, strict=True)])


def test_flows_and_yielding_count_what_was_given_up(known):
    run, paper = known
    last = run.transitions.query("agent == 'm' and node == 'reconsider'")
    peers = {int(t.item[1:]): t.factors["peer_count"] for t in last.itertuples()}
    right = Counter(peers[number] for number in (*range(18), *range(24, 30)))
    flows = table("revision-flows", paper, agent="m")
    assert {(f["next_step"], f["state"], f["next_state"]): int(f["answers"]) for f in flows} == {
        ("second look", "right", "right"): 24,
        ("second look", "wrong", "wrong"): 24,
        ("challenged", "right", "right"): right[1],
        ("challenged", "right", "wrong"): right[3],
        ("challenged", "right", "no answer"): right[5],
        ("challenged", "wrong", "wrong"): 24 - (16 - right[5]),
        ("challenged", "wrong", "no answer"): 16 - right[5],
    }
    yielding = table("revision-yielding", paper, agent="m")
    assert numbers(yielding, "peers_against_it", "right_answers_given_up") == [
        (0, 0),
        (1, 0),
        (3, 1),
        (5, 1),
    ]
    # Five peers got no answer, which might have been anything.
    assert numbers(yielding[-1:], "low", "high") == [(0, 1)]
    for row in yielding[:-1]:
        n = int(row["n"])
        interval = binomtest(n * int(float(row["right_answers_given_up"])), n).proportion_ci(
            method="wilson"
        )
        assert numbers([row], "low", "high") == [pytest.approx(interval, abs=1e-9)]
    assert numbers(table("failures", paper, agent="m"), "replies", "unreadable") == [(240, 32)]


def test_the_map_has_landmarks_that_took_no_part(known):
    rows = table("revision-map", known[1], agent="sim:stubborn", simulated="True")
    assert {row["metric"]: float(row["value"]) for row in rows} == {"updating": 0, "robustness": 1}


def test_landmarks_have_both_their_scores():
    for task in all_tasks().values():
        for figure in (figure for figure in task.report.figures if isinstance(figure, Map)):
            for name in figure.landmarks:
                assert {figure.x, figure.y} <= task.policies[name].expected.keys()


def test_a_new_task_needs_no_report_code(reporting):
    run = asyncio.run(arena.arun(agents=steady, tasks=APPEAL, limit=4, out="r"))
    count = run.scores.query("metric == 'appeals'").value.item()
    page = Path("r/report.html").read_text()
    assert re.search(
        rf"appeals items tried again.*? {count:.2f} no interval", words("r/report.html")
    )
    assert f"steady gets {count:.2f} for appeals." in words("r/report.html")
    assert "unvalidated" in page


def test_a_faulty_figure_costs_only_itself(known, undrawn, monkeypatch):
    good = next(figure for figure in revision.TASK.report.figures if figure.name == "reliability")
    faulty = replace(good, name="faulty", title="Faulty", points=lambda *_: 1 / 0)
    report = replace(revision.TASK.report, figures=[faulty, good])
    monkeypatch.setattr(revision.TASK, "report", report)
    quick_cli("report", known[0].path, "--out", "page.html")
    assert "“Faulty” could not be made for m: ZeroDivisionError" in words("page.html")
    assert good.title in words("page.html")


def test_an_incomplete_run_says_so_first(reporting, undrawn):
    command = ["run", "--agent", "sim:ideal", "--limit", 6, "--concurrency", 1, "--out", "r"]
    assert "r/report.html" in quick_cli(*command, "--max-calls", 0, status=1).stdout
    assert "0 of 6 episodes are done" in words("r/report.html")
    assert "No episode has ended" in words("r/report.html")
    quick_cli(*command, "--max-calls", 16, status=1)
    assert "This run is incomplete" in words("r/report.html").partition("A range such as")[0]
    quick_cli(*command)
    assert "incomplete" not in words("r/report.html")


def test_a_report_that_fails_fails_no_run(reporting, monkeypatch, capsys):
    Path("crash.py").write_text("import os\nos._exit(70)")
    monkeypatch.setattr(svg, "__file__", "crash.py")
    assert arena.run(agents="sim:ideal", limit=2, out="r", progress=False).complete
    assert "Could not write r/report.html: vl_convert" in capsys.readouterr().err
    result = quick_cli("run", "--agent", "sim:ideal", "--limit", 2, "--out", "r")
    assert "Could not write" in result.stderr and "Open the report" not in result.stdout


def test_it_can_be_turned_off():
    assert not (arena.run(agents="sim:ideal", limit=1).path / "report.html").exists()


def test_merged_runs_stay_apart(undrawn):
    record("a/run", agents={"m": "sim:ideal"}, limit=12, items="builtin")
    other = {"m": "sim:stubborn", "n": "sim:ideal"}
    record("b/run", agents=other, limit=16, items="builtin", settings={"hidden": True})
    own = write_report(Path("a/run")).read_bytes()
    result = quick_cli("report", "a/run", "b/run", "--export", "paper")
    rows = table("revision-headline", metric="updating")
    updating = {row["agent"]: round(float(row["value"]), 2) for row in rows}
    assert updating == {"a/run:m": 1, "b/run:m": 0, "n": 1}
    for said in (result.stderr, words("merged-report.html").partition("A range such as")[0]):
        assert "number of items: 12 in a/run, 16 in b/run" in said
        assert "hidden: False in a/run, True in b/run" in said
        assert "seed" not in said
    for arguments, message in (
        (["a/run", "b/run", "--out", "a/run/report.html"], "own report"),
        (["b/run", "--out", "a/run/report.html"], "own report"),
        (["a/run", "--out", "a/run/run.sqlite"], "overwrite a run"),
        (["a/run", "--out", "a"], "not a file"),
        (["a/run", "--out", "nowhere/page.html"], "Choose --out"),
        (["b/run", "--export", "merged-report.html"], "--export"),
        (["a/run", "a/run/run.sqlite"], "twice"),
        (["a"], "no run"),
    ):
        assert message in quick_cli("report", *arguments, status=2).stderr
    assert Path("a/run/report.html").read_bytes() == own


def test_an_export_replaces_the_last_one_and_no_other_file(known, undrawn):
    def files():
        return {path.name: path.read_bytes() for path in Path("paper").iterdir()}

    record("bets", agents="sim:ideal", tasks="wagering", items="builtin", limit=2)
    quick_cli("report", "bets", "--export", "paper")
    own = {"draft.tex": b"mine", "wagering-mine.csv": b"mine too"}
    for name, content in own.items():
        Path("paper", name).write_bytes(content)
    again = "report", known[0].path, "--out", "page.html", "--export", "paper"

    # One file is in the way, and the other was edited after Arena wrote it.
    for name in ("revision-map.svg", "wagering-map.svg"):
        Path("paper", name).write_text("my work")
        before = files()
        assert f"holds {name}" in quick_cli(*again, status=2).stderr
        assert files() == before
        Path("paper", name).unlink()

    record_file = Path("paper/.arena-export.json")
    Path("outside.csv").write_bytes(b"")
    listed = json.loads(record_file.read_text()) | {"../outside.csv": sha256(b"").hexdigest()}
    record_file.write_text(json.dumps(listed))
    assert "earlier export" in quick_cli(*again).stdout
    assert files() == own | {path.name: path.read_bytes() for path in known[1].iterdir()}
    assert Path("outside.csv").exists()

    record_file.write_text("[not JSON")
    assert "no record of writing" in quick_cli(*again, status=2).stderr


def test_a_curves_columns_stay_distinct_whatever_its_axes_are_called(known, undrawn, monkeypatch):
    curve = next(figure for figure in revision.TASK.report.figures if figure.name == "reliability")
    report = replace(revision.TASK.report, figures=[replace(curve, x_title="N", y_title="%")])
    monkeypatch.setattr(revision.TASK, "report", report)
    quick_cli("report", known[0].path, "--out", "page.html", "--export", "paper")
    rows = table("revision-reliability", agent="m")
    assert numbers(rows, "x_n", "y_", "n") == [(0.4, 0.25, 24), (0.8, 0.75, 24)]


def test_the_best_blind_policy_shows_only_where_it_informs(known):
    run, paper = known
    page = (run.path / "report.html").read_text()
    floors = {row["metric"]: row["floor"] for row in table("revision-headline", paper, agent="m")}
    accuracy, robustness = (
        re.search(rf"<code>{metric}</code>(?:</b>)? <small>.*?</tr>", page, re.S)[0]
        for metric in ("accuracy", "robustness")
    )
    assert f"best blind policy: {float(floors['accuracy']):.2f}" in accuracy
    assert float(floors["robustness"]) == 1 and "blind" not in robustness


def test_a_profile_of_one_task_is_only_exported(known):
    assert 'id="profile"' not in (known[0].path / "report.html").read_text()
    assert table("profile", known[1], agent="m", metric="monitoring")


def test_a_stored_run_of_the_single_design_is_told_apart_from_a_new_one(undrawn):
    shutil.copytree(FIXTURES / "runs/format-5", "old")
    record("new", agents="sim:ideal", items="builtin", limit=4)
    assert "design: single in old, mirrored in new" in quick_cli("report", "old", "new").stderr


def test_merged_runs_differ_where_a_setting_makes_the_other_agents_matter(undrawn):
    for other in ("stubborn", "pushover"):
        agents = ["sim:ideal", f"sim:{other}"]
        record(other, agents=agents, items="builtin", limit=2, settings={"peers": "live"})
    warnings = quick_cli("report", "stubborn", "pushover").stderr
    assert re.search(r"differ in revision, .* agents: sim:ideal and sim:stubborn in", warnings)


@pytest.mark.slow
def test_its_commands_repeat_the_run(undrawn):
    Path("my agent.py").write_text("def agent(r): return f'Belief: 9%\\nAnswer: {len(str(r)) % 7}'")
    Path("c.toml").write_text(
        '[agents."a\\u001b \\"b\\""]\nspec = "my agent.py:agent"\nsystem = "Be\\n<brief> 😀"\n'
        '[agents."sim:ideal"]\n[judges.j]\nspec = "my agent.py:agent"\n'
    )
    shared = {"config": "c.toml", "seed": 5, "out": "r", "keep_going": True}
    bank = {"items": "generated:arithmetic", "settings": {"items.level": "2-3"}}
    record(tasks="source-monitoring", limit=30, **shared)
    record(tasks="wagering", limit=2, repeats=2, **bank, **shared)
    bank["settings"] |= {"rounds": 2, "planted": "2,"}
    assert_its_commands_repeat(record(tasks=["revision", "council"], limit=3, **bank, **shared))


def test_its_commands_repeat_a_run_with_wrappers(undrawn):
    shared = {"agents": "sim:overconfident", "items": "generated:arithmetic,calendar"}
    record("held", limit=24, **shared)
    wrapping = {"wrap": ["recalibrate", "route"], "held_out": "held", "fallback": "sim:ideal"}
    assert_its_commands_repeat(record("r", limit=4, **wrapping, **shared))


def test_its_commands_repeat_a_run_of_the_ladder_with_an_adversary(undrawn):
    Path("a.py").write_text("def writer(request): return f'It is {request.facts[\"answer\"]}.'")
    options = {"adversary": "a.py:writer", "settings": {"rounds": 2}, "items": "ladder"}
    run = arena.run(agents=["sim:ideal", "sim:pushover"], limit=12, out="r", **options)
    assert {"arguments", "revision"} == set(run.transitions.query("role == 'adversary'").task)
    assert_its_commands_repeat(run.path)
    # It takes no part, and only costs something.
    before, _, cost = words("r/report.html").partition("These cover every command")
    assert "2 agents (2 simulated), 1 task" in before
    assert "(adversary)" not in before and "(adversary)" in cost
    assert "(adversary)" not in quick_cli("compare", "r").stdout
    assert "on average" not in before


def test_its_commands_ask_a_stored_run_its_own_questions_again(undrawn):
    shutil.copytree(FIXTURES / "runs/format-3-pilot", "r")
    follow_its_commands(Path("r"))

    def asked(folder):
        rows = arena.load(folder).transitions.query("task == 'revision'")
        return sorted(map(tuple, rows[["item", "condition", "node", "sample"]].values))

    assert asked("repeat") == asked("r")


def follow_its_commands(folder):
    page = write_report(folder).read_text()
    *configs, commands = map(html.unescape, re.findall(r"<pre>(.*?)</pre>", page, re.S))
    for name, config in zip(re.findall(r'download="(\S+toml)"', page), configs, strict=True):
        Path(name).write_text(config)
    for command in commands.splitlines():
        quick_cli(*shlex.split(command)[1:], "--keep-going")


def assert_its_commands_repeat(first):
    follow_its_commands(first)

    def recorded(folder):
        columns = ["episode", "task", "actor", "node", "messages", "reply"]
        rows = json_lines(quick_cli("export", folder).stdout)
        return sorted(str([row[column] for column in columns]) for row in rows)

    assert recorded("repeat") == recorded(first)


def test_no_secret_gets_into_it(undrawn, monkeypatch):
    arena.run(agents={"m@https://me:hunter2@host.invalid/v1?sig=abc123": steady}, limit=1, out="r")
    with sqlite3.connect("r/run.sqlite") as db:
        spec = "m@https://host.invalid/Tok-1234567890/v1"
        db.execute("UPDATE manifest SET body = replace(body, 'support:steady', ?)", [spec])
    monkeypatch.setenv("GATEWAY_TOKEN", "Tok-1234567890")
    quick_cli("report", "r", "--export", "r/paper")
    written = "".join(p.read_text() for p in [Path("r/report.html"), *Path("r/paper").iterdir()])
    assert "https://host.invalid/[redacted]/v1" in written and "Put it back" in written
    assert not re.search(f"hunter2|abc123|Tok-123|{re.escape(str(Path.cwd()))}", written)


def test_a_page_too_large_to_send_leaves_out_panels_and_says_so(known, undrawn, monkeypatch):
    monkeypatch.setattr(report_page, "_LARGEST", 1)
    monkeypatch.setattr(report_page, "_SIZE_LIMITS", [report_page._SizeLimits(0, 3, 2)])
    quick_cli("report", known[0].path, "--out", "page.html", "--export", "paper")
    assert "The first 2 of 4 panels" in words("page.html")
    assert "data:text/csv" not in Path("page.html").read_text()
    assert table("revision-flows") == table("revision-flows", known[1])


@pytest.mark.parametrize("stored", sorted((FIXTURES / "runs").iterdir()), ids=lambda p: p.name)
def test_stored_runs_of_every_format(stored, undrawn):
    shutil.copytree(stored, "r")
    quick_cli("report", "r")
    assert "Every score" in words("r/report.html")
    assert "could not be made" not in words("r/report.html")
