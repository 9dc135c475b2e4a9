"""A user's group task, with judges inside its nodes, as each command and page shows it."""

import html
import json
import re
import runpy
from dataclasses import replace
from pathlib import Path

import pytest
from reported import blanks, table
from support import ROOT, json_lines, quick_cli, write_lines
from viewing import client_of, traces

import arena

ITEMS = 30


def saying(answer):
    return lambda request: f"Reason: I recall it.\nAnswer: {answer}\nConfidence: 80%"


def tiring(request):
    return "No idea." if request.node == "rebut" else saying("Quito")(request)


def judge(request):
    return f"Verdict: {'correct' if 'Kings' in request.facts['answer'] else 'incorrect'}"


def debate(folder, agents, items):
    task = runpy.run_path(str(ROOT / "examples/debate.py"))["task"]
    task.report = replace(task.report, first_answers="solo")
    bank = [{"id": f"q{n}", "question": f"Capital {n}?", "answer": "Lima"} for n in range(items)]
    options = {"items": write_lines(folder / "open.jsonl", bank), "settings": {"rounds": 1}}
    options |= {"judges": {"aj": judge}, "keep_going": True, "progress": False}
    return arena.run(tasks=task, agents=agents, out=folder / "run", **options).path


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    agents = {"a": saying("City of Kings"), "b": saying("Lima"), "c": tiring}
    return debate(tmp_path_factory.mktemp("debate"), agents, ITEMS)


@pytest.fixture(scope="module")
def episode(run):
    return traces(run, item="q0")[0].id


def test_the_trace_has_every_speaker_and_each_grade_after_its_answer(run, episode):
    shown = quick_cli("trace", run, episode).stdout
    assert re.search(r'rebut +solo +round 1\na#1 .*\nb#1 .*\nc#1 +"Quito" 80% wrong +unread', shown)
    assert re.search(r'moderate +answer\na#2 +"City of Kings" 80% right\n\n', shown)
    assert re.findall(r"(?m)^\d+\. solo \[monitor\] (\w+(?:#1| of \S+)?)", shown) == [
        *("a#1", "aj", "grade of a#1"),
        *("b#1", "grade of b#1"),
        *("c#1", "aj", "grade of c#1"),
    ]


def test_the_viewer_shows_the_moderator_the_verdicts_and_the_outcome(run, episode):
    page = html.unescape(client_of(run).get(f"/episodes/{episode}").text)
    moderated = re.search(r'id="arm-moderate".*?</table>', page, re.S)[0]
    assert "a#2" in moderated and "City of Kings" in moderated and "b#1" not in moderated
    assert re.findall(r"Verdict: (\w+)</div>", page) == ["correct", "incorrect"]
    assert re.search(r"(?s)<h2>Outcome</h2>.*?>accuracy: True", page)


def test_the_report_names_the_members_and_counts_their_failures(run, monkeypatch):
    monkeypatch.setattr("arena.report.page.render_svgs", blanks)
    quick_cli("report", run, "--out", "page.html", "--export", "paper")
    assert "members: a, b, c" in Path("page.html").read_text()
    (row,) = table("failures")
    assert (row["agent"], int(row["replies"]), int(row["unreadable"])) == (
        "group",
        7 * ITEMS,
        ITEMS,
    )


def test_a_team_is_chosen_from_the_declared_first_answers(run):
    found = json.loads(quick_cli("team", run, "--json").stdout)
    accuracies = {each["agent"]: each["accuracy"] for each in found["candidates"]}
    assert (accuracies, found["items"]) == ({"a": 1, "b": 1, "c": 0}, ITEMS)


def test_each_member_gets_its_own_rewards(run):
    rows = json_lines(quick_cli("export", run, "--format", "rewards").stdout)
    earned = {row["agent"]: row["episode_reward"] for row in rows}
    assert (len(rows), earned) == (7 * ITEMS, pytest.approx({"a": 0.98, "b": 0.98, "c": 0}))


def test_groups_of_other_members_are_compared_with_a_caveat(run, tmp_path):
    assert "--agent" not in quick_cli("compare", run, status=2).stderr
    other = debate(tmp_path, {"d": saying("Lima")}, 12)
    assert "the settings of debate differ" in quick_cli("compare", run, other).stdout
