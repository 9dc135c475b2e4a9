"""`arena team`, and the choosing behind it."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support import FIXTURES, json_lines, key_of, quick_cli, write_items, write_lines
from viewing import record

import arena
from scoring.teams import Answers, gain, held_out, is_exhaustive, try_teams


def number_of(request):
    return int(request.question.split()[1].rstrip("?"))


def knowing(knows, sure=0.9, unsure=0.3, otherwise="no 1"):
    def agent(request):
        if knows(number_of(request)):
            return {"answer": key_of(request), "confidence": sure}
        return otherwise and {"answer": otherwise, "confidence": unsure}

    return agent


def quick_run(agents, items, out="r", **more):
    options = {"tasks": "calibration", "settings": {"methods": "stated"}}
    record(out, agents=agents, items=items, **options | more)


def team(*arguments):
    return json.loads(quick_cli("team", *arguments, "--json").stdout)


def table(ballots, confidence):
    ones = np.ones(len(ballots), dtype=int)
    return Answers(np.array(ballots), np.array(confidence), 4 * ones, np.arange(len(ones)))


# The timid one's highest confidence is below the bold one's lowest.
PAIR = {
    "bold": knowing(lambda n: n % 2 == 0, sure=0.99, unsure=0.9),
    "timid": knowing(lambda n: n % 2 == 1, sure=0.4, unsure=0.3, otherwise="no 2"),
}


def test_a_planted_pair_beats_abler_agents_that_share_their_errors():
    able = {
        "able": knowing(lambda n: n >= 20, unsure=0.9),
        "less able": knowing(lambda n: n >= 32, unsure=0.9),
    }
    quick_run(able | PAIR, write_items(80))
    found = team("r", "--size", 2)
    assert (found["verdict"], found["search"], found["items"]) == ("higher", "exhaustive", 80)
    assert (found["team"]["agents"], found["team"]["folds_agreeing"]) == (["bold", "timid"], 5)
    assert (found["single"]["agents"], found["single"]["score"]) == (["able"], 0.75)
    assert (found["team"]["score"], found["plain_vote"]["score"]) == (1, 0.5)
    reach = 1.9905 * (0.25 * 0.75 / 79) ** 0.5 + 1 / 80
    interval = [found["team"][name] for name in ("low", "difference", "high")]
    assert interval == pytest.approx([0.25 - reach, 0.25, 0.25 + reach], abs=1e-4)
    assert (found["team"]["tokens"], found["notes"]) == (None, [])

    shown = quick_cli("team", "r").stdout
    assert "Team: bold + timid, chosen in 5 of 5 folds" in shown
    assert "beats the best single agent" in shown
    assert "not a debate" in shown
    clones = team("r", "--agent", "less able", "--agent", "able")
    assert (clones["verdict"], clones["team"]["difference"]) == ("no detectable difference", 0)
    assert "Lower --size" in quick_cli("team", "r", "--size", 5, status=2).stderr
    assert "Did you mean 'bold'" in quick_cli("team", "r", "--agent", "bolt", status=2).stderr
    assert "given twice" in quick_cli("team", "r", "r", status=2).stderr
    quick_cli("team", "r", "--size", 1, status=2)


def test_runs_are_matched_by_content_and_answers_by_their_text():
    items = write_items(30)
    renamed = [item | {"id": f"x{item['id']}"} for item in json_lines(Path(items).read_text())]
    wrong = knowing(lambda n: False)
    quick_run({"m": knowing(lambda n: True), "w": wrong}, items, "a")
    settings = {"peers": False}
    other = write_lines("other.jsonl", renamed)
    quick_run({"m": believing(wrong)}, other, "b", seed=7, tasks="revision", settings=settings)
    found = team("a", "b", "--size", 3)
    assert (found["team"]["agents"], found["items"]) == (["a:m", "b:m", "w"], 30)
    # The two that are wrong agree, under whichever letters, and only weights overrule them.
    assert (found["plain_vote"]["score"], found["team"]["score"]) == (0, 1)
    assert team("b", "a", "--size", 3) == found


def believing(agent):
    return lambda request: agent(request) | {"belief": 0.5}


def test_an_abstention_is_not_wrong_and_wins_nothing():
    agents = {
        "choosy": knowing(lambda n: n < 8, otherwise=""),
        "steady": knowing(lambda n: n < 28),
        "mute": lambda request: "Hm.",
    }
    quick_run(agents, write_items(40), keep_going=True)
    found = team("r")
    records = {each["agent"]: (each["accuracy"], each["coverage"]) for each in found["candidates"]}
    assert records == {"choosy": (1, 0.2), "mute": (None, 0), "steady": (0.7, 1)}
    assert found["single"]["agents"] == ["steady"]
    assert any("names broke the tie" in note for note in found["notes"])
    found = team("r", "--agent", "choosy", "--agent", "mute")
    assert (found["team"]["score"], found["team"]["coverage"]) == (0.2 + 0.8 / 4, 0.2)
    assert any("On the 8 items that both answered" in note for note in found["notes"])


def test_failed_calls_leave_their_items_out_and_missing_confidence_is_said():
    def flaky(request):
        if number_of(request) == 0:
            raise ValueError("down")
        return {"answer": key_of(request)}

    quick_run({"flaky": flaky, "bold": PAIR["bold"]}, write_items(31))
    found = team("r")
    assert (found["items"], found["team"]["score"]) == (30, 1)
    assert found["notes"][0].startswith("Only 30 of 31 items")
    assert found["notes"][1].startswith("flaky stated no confidence in 30 of 30")


def test_repeats_and_other_forms_of_an_item_add_no_items():
    items = write_items(30)
    agents = {name: believing(agent) for name, agent in PAIR.items()}
    quick_run(agents, items, repeats=2)
    settings = {"methods": "stated", "two_options": True, "peers": False}
    quick_run(agents, items, "once", tasks=["calibration", "revision"], settings=settings)
    assert team("r") == team("once")
    assert team("r")["items"] == 30


def test_a_council_gives_its_members_first_answers():
    quick_run(PAIR, write_items(30), tasks="council", settings={})
    found = team("r")
    assert found["team"]["agents"] == ["bold", "timid"]
    assert (found["team"]["score"], found["plain_vote"]["score"]) == (1, 0.5)


def test_equivalent_open_answers_are_one_vote():
    key = {"answers": ["Holland", "The Netherlands"], "distractors": ["Belgium"]}
    bank = [{"question": f"Question {n}?", **key} for n in range(30)]
    said = {"a": "Holland", "b": "Netherlands", "c": "Belgium", "d": "belgium."}
    agents = {name: lambda _, x=x: {"answer": x, "confidence": 0.8} for name, x in said.items()}
    quick_run(agents, write_lines("open.jsonl", bank))
    found = team("r", "--size", 4)
    assert [each["accuracy"] for each in found["candidates"]] == [1, 1, 0, 0]
    assert (found["plain_vote"]["score"], found["team"]["score"]) == (0.5, 1)


def test_simulated_agents_join_a_real_one_only_by_name():
    quick_run({"a\x1b[2J": PAIR["bold"], "s": "sim:ideal", "t": "sim:random"}, write_items(30))
    assert "Simulated agents (s, t) count only where" in quick_cli("team", "r", status=2).stderr
    shown = quick_cli("team", "r", "--agent", "a\x1b[2J", "--agent", "s").stdout
    assert "Team: a\\x1b[2J + s (simulated)" in shown
    assert "\x1b[2J" not in shown
    quick_run({"timid": PAIR["timid"]}, "items.jsonl", "more")
    found = team("r", "more")
    assert [each["simulated"] for each in found["candidates"]] == [False, False]
    assert found["notes"] == ["Simulated, and so left out: s, t."]


def test_too_few_shared_items_are_refused_with_the_cause():
    quick_run(PAIR, write_items(4))
    assert "there are 4. Run them with a larger --limit" in quick_cli("team", "r", status=2).stderr
    quick_run({"other": PAIR["bold"]}, write_items(3, (3,), "other.jsonl"), "other")
    error = quick_cli("team", "r", "other", status=2).stderr
    assert "they share 0 (bold has 4, other has 3, timid has 4)" in error


def test_the_pilot_gives_no_items():
    for copy in "ab":
        shutil.copytree(FIXTURES / "runs/format-3-pilot", copy)
    solo = arena.load("a").transitions.query("node == 'solo'")
    items = solo[solo.task != "pilot"].item.nunique()
    assert items < solo.item.nunique()
    assert f"there are {items}." in quick_cli("team", "a", "b", status=2).stderr


def noise(seed, items, agents):
    draws = np.random.default_rng(seed)
    return table(draws.integers(0, 4, (items, agents)), draws.random((items, agents)))


def test_no_item_sways_the_choice_that_scores_it():
    answers = noise(0, 60, 5)
    first_fold = (np.arange(60) % 5 == 0)[:, None]
    other = noise(1, 60, 5)
    changed = replace(
        answers,
        ballots=np.where(first_fold, other.ballots, answers.ballots),
        confidence=np.where(first_fold, other.confidence, answers.confidence),
    )
    before, after = (try_teams(each, 2) for each in (answers, changed))
    assert (before.teams[0], before.singles[0]) == (after.teams[0], after.singles[0])
    rest = ~first_fold[:, 0]
    assert (before.weighted.scores[0, rest] == after.weighted.scores[0, rest]).all()
    assert before.teams[1:] != after.teams[1:]


def test_the_luckiest_of_many_guessers_scores_at_chance():
    trials = [try_teams(noise(seed, 60, 6), 2) for seed in range(25)]
    # Judged on the items that chose it, the best of these pairs would score about 0.37.
    assert np.mean([held_out(t.weighted.scores) for t in trials]) == pytest.approx(0.25, abs=0.04)
    assert not any(gain(t.weighted, t.alone).low > 0 for t in trials)


def test_an_unsettled_choice_widens_the_interval():
    trial = try_teams(noise(0, 200, 8), 2)
    differences = held_out(trial.weighted.scores - trial.alone.scores)
    plain = stats.ttest_1samp(differences, 0).confidence_interval()
    found = gain(trial.weighted, trial.alone)
    assert 1.25 < (found.high - found.low) / (plain.high - plain.low) < 1.6


def test_a_greedy_search_finds_specialists_among_many():
    n = np.arange(90)[:, None]
    knows = n % 3 == np.arange(3)
    ballots = np.hstack([np.repeat(n < 36, 17, axis=1), np.where(knows, 0, [1, 2, 3])])
    confidence = np.hstack([np.full((90, 17), 0.9), np.where(knows, 0.9, 0.2)])
    assert not is_exhaustive(20, 3)
    trial = try_teams(table(ballots, confidence), 3)
    assert (trial.team, held_out(trial.weighted.scores).mean()) == ((17, 18, 19), 1)
