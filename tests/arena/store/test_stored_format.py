"""A run stored by any release opens, whole, in this one."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from support import FIXTURES, json_lines, quick_cli, steady, write_lines
from viewing import client_of

import arena

RUNS = sorted((FIXTURES / "runs").iterdir())
# CHANGELOG.md has both: the settings that ask the questions of formats 1 to 5, and the formulas.
EARLIER = {"design": "single", "challengers": "chance-peers,informed-peers,asked-again"}
REDEFINED = (
    r"(revision|profile)\.(updating|evidence_weight.*|ipsative_.*|(ideal_)?loop)"
    r"|profile.robustness|revision.robustness_control"
)
WIDENED = "revision.control"


@pytest.fixture(
    params=[path for path in RUNS if (path / "items.jsonl").exists()], ids=lambda path: path.name
)
def stored(request):
    return Path(shutil.copytree(request.param, "stored"))


@pytest.mark.parametrize("original", RUNS, ids=lambda path: path.name)
def test_it_keeps_its_transitions_and_its_scores(original):
    stored = Path(shutil.copytree(original, "stored"))
    then = json_lines((stored / "transitions.jsonl").read_text())
    now = json_lines(quick_cli("export", stored).stdout)
    assert [{name: row[name] for name in then[0]} for row in now] == then
    run = arena.load(stored)
    scores = pd.concat([run.scores, run.profile]).set_index(["agent", "task", "metric"])
    scores = scores.astype(object).where(scores.notna(), None).to_dict("index")
    is_early = int(original.name.split("-")[1]) < 6
    for then in json.loads((stored / "scores.json").read_text()):
        place = then["agent"], then.get("task", "revision"), then["metric"]
        name, now = ".".join(place[1:]), scores[place]
        if is_early and place[:2] == ("people", "profile"):
            # These participants answered at random.
            assert "beat chance" in scores["people", "profile", "control"]["note"]
            continue
        if is_early and re.fullmatch(REDEFINED, name):
            assert now["value"] is not None or then["value"] is None, place
            continue
        columns = then.keys() & {"value", "low", "high", "n"}
        is_wider = name == WIDENED or "missing" in (now["note"] or "")
        if is_early and is_wider and then.get("low") is not None:
            assert now["low"] <= then["low"] + 1e-9 and now["high"] >= then["high"] - 1e-9, place
            columns -= {"low", "high"}
        assert {c: now[c] for c in columns} == pytest.approx({c: then[c] for c in columns}), place


def test_it_resumes_without_repeating_a_call(stored):
    made = []

    def agent(request):
        made.append(request.node)
        return steady(request)

    # The stored run names its agent by this spec, and one of its episodes failed at `revise`.
    agent.__module__, agent.__qualname__ = "__main__", "agent"
    options = {"agents": agent, "items": stored / "items.jsonl", "out": stored}
    with pytest.raises(arena.InputError, match="design was 'single' and is now 'mirrored'"):
        arena.run(**options)
    with pytest.raises(arena.InputError, match=r"(?s)earlier release.*--keep-answers"):
        arena.run(**options, settings=EARLIER)
    assert arena.run(**options, settings=EARLIER, keep_answers=True).complete
    assert arena.run(**options, settings=EARLIER).complete
    assert made == ["revise", "reconsider"]


def test_a_matched_run_of_generated_items_resumes_with_nothing_to_do():
    stored = shutil.copytree(FIXTURES / "runs/format-3-pilot", "stored")
    options = {"match_accuracy": 0.7, "limit": 8, "settings": {"pilot.questions": 36, **EARLIER}}
    assert arena.dry_run(agents="sim:weak", out=stored, **options).calls.tolist() == [0, 0]


def test_a_run_of_a_council_and_of_generated_cases_resumes_with_nothing_to_do():
    stored = shutil.copytree(FIXTURES / "runs/format-4", "stored")
    settings = {"revision.rounds": 3, "council.rounds": 1, "planted": 1, **EARLIER}
    options = {"tasks": ["council", "cases", "revision"], "limit": 2, "settings": settings}
    with pytest.raises(arena.InputError, match="cases: the setting analysts was 'scripted'"):
        arena.dry_run(agents=["sim:ideal", "sim:pushover"], out=stored, **options)
    settings["cases.analysts"] = "scripted"
    forecast = arena.dry_run(agents=["sim:ideal", "sim:pushover"], out=stored, **options)
    assert forecast.calls.tolist() == [0] * 6


def test_wrapped_agents_resume_on_their_stored_fits_without_the_held_out_run():
    stored = shutil.copytree(FIXTURES / "runs/format-4-wrappers", "stored")
    sizes = {"axes": "pc1", "examples": 2, "reports": 2, "fit_sentences": 8}
    forecast = arena.dry_run(
        agents="sim:overconfident",
        tasks=["calibration", "neurofeedback"],
        settings={"methods": "stated", **sizes},
        wrap=["reflect", "route", "recalibrate"],
        held_out="held",
        fallback="sim:ideal",
        limit=1,
        out=stored,
    )
    assert forecast.calls.tolist() == [0] * 8


def test_a_users_task_as_it_was_written_then_resumes_with_nothing_to_do():
    stored = shutil.copytree(FIXTURES / "runs/format-5", "stored")
    options = {"tasks": ["stored/own_task.py:task", "revision"], "limit": 4, "out": stored}
    options["settings"] = EARLIER
    assert arena.dry_run(agents=["sim:ideal", "sim:pushover"], **options).calls.tolist() == [0] * 4


def test_a_users_group_task_is_drawn_and_reported_without_its_code():
    stored = Path(shutil.copytree(FIXTURES / "runs/format-7", "stored"))
    episode = arena.load(stored).transitions.query("task == 'debate'").episode.iloc[0]
    assert 'data-move="gather moderate"' in client_of(stored).get(f"/episodes/{episode}").text
    quick_cli("report", stored, "--export", "x")
    assert "all,right,0.75" in Path("x/scored-rows.csv").read_text()


def test_a_newer_format_asks_for_an_upgrade(stored):
    with closing(sqlite3.connect(stored / "run.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(arena.InputError, match=r"format 99.*Upgrade"):
        arena.load(stored)


def test_repeated_text_is_stored_once():
    item = {"question": "long " * 20_000, "options": ["x", "y"], "answer": "x"}
    run = arena.run(agents=steady, items=write_lines("i.jsonl", [item]), repeats=30)
    assert sum(file.stat().st_size for file in run.path.iterdir()) < 500_000


def test_its_calls_count_towards_a_cap(stored):
    def agent(request):
        raise AssertionError

    agent.__module__, agent.__qualname__ = "__main__", "agent"
    before = arena.load(stored).transitions
    made = len(before.query("role != 'environment' and not actor.str.startswith('sim:')"))
    options = {"agents": agent, "items": stored / "items.jsonl", "out": stored}
    run = arena.run(**options, max_calls=made, settings=EARLIER, keep_answers=True)
    assert run.transitions[["status", "error"]].equals(before[["status", "error"]])
