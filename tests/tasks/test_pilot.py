"""`--match-accuracy`: the pilot, and the run at the levels that it finds."""

import random
import re

import pytest
from support import SINGLE, quick_cli, replies_of, steady

import arena
from scoring.stats.estimates import intervals_only_for
from tasks.items.generated import Recipe

NO_PEERS = SINGLE | {"peers": False}
FAMILY = "generated:probability"


def by_metric(run, task):
    scores = run.scores.query("task == @task")
    return scores.pivot(index="metric", columns="agent", values="value")


def knowing(chance_at, calls=None):
    """An agent that is right with the chance that `chance_at` gives for the level."""
    recipe = Recipe(("probability",), 4, 0)

    def agent(request):
        if calls is not None:
            calls.append((request.task, request.sampling_seed))
        family, level, name = request.item.split("-")
        chance = chance_at(int(level))
        if isinstance(chance, str):
            return chance
        key = recipe.item(family, int(level), name).key
        is_right = random.Random(request.item).random() < chance
        return {"answer": key if is_right else "AB"[key == "A"], "confidence": 0.7}

    return agent


@pytest.mark.slow
@intervals_only_for(())
def test_agents_of_very_different_skill_end_up_alike():
    agents = {name: f"sim:{name}" for name in ("weak", "ideal", "strong")}
    run = arena.run(agents=agents, match_accuracy=0.7, limit=120, settings=NO_PEERS)
    levels = by_metric(run, "pilot").loc["level"]
    assert levels.to_dict() == pytest.approx({"weak": 2, "ideal": 5, "strong": 10}, abs=1.5)
    assert by_metric(run, "revision").loc["accuracy"].tolist() == pytest.approx([0.7] * 3, abs=0.07)

    solos = run.transitions.query("node == 'solo'")
    pilot, main = (solos.query("task == @task") for task in ("pilot", "revision"))
    assert pilot.groupby("agent").item.nunique().tolist() == [96] * 3
    assert not set(pilot.item) & set(main.item)
    used = main.factors.map(lambda factors: factors["level"]).groupby(main.agent).mean()
    assert used.to_dict() == pytest.approx({"weak": 2, "ideal": 5, "strong": 10}, abs=1)


def test_a_cliff_is_met_by_mixing_two_levels():
    agent = knowing(lambda level: 1 if level <= 6 else 0.25)
    run = arena.run(agents=agent, items=FAMILY, match_accuracy=0.7, limit=1)
    # 60% of level 6 and 40% of level 7 give 0.7.
    assert by_metric(run, "pilot").agent["level"] == pytest.approx(6.4, abs=0.15)


@pytest.mark.parametrize(
    ("chance_at", "level", "note"),
    [
        (lambda level: 0.25, 1, "even the easiest level is too hard"),
        (lambda level: 1, 12, "even the hardest level is too easy"),
        (lambda level: 1 if level < 5 else "<think>So", 4, "most replies at level 5 gave no"),
    ],
)
def test_a_target_out_of_reach_is_said_and_ends_the_pilot_early(chance_at, level, note):
    run = arena.run(agents=knowing(chance_at), items=FAMILY, match_accuracy=0.7, limit=2)
    found = run.scores.query("metric == 'level'").iloc[0]
    assert found.value == level
    assert note in found.note
    assert len(replies_of(run).query("task == 'pilot'")) <= 120


def test_an_agent_that_never_answers_gets_no_level_and_no_task():
    run = arena.run(agents=lambda _: "Hm.", items=FAMILY, match_accuracy=0.7, keep_going=True)
    assert set(run.transitions.task) == {"pilot"}
    assert len(replies_of(run)) == 3 * 12  # A round at each of the three easiest levels.
    assert "replies gave an answer" in run.scores.note[0]


def test_a_capped_pilot_resumes_and_a_longer_run_does_not_repeat_it():
    calls = []
    options = {
        "agents": knowing(lambda level: 1 - level / 16, calls),
        "items": FAMILY,
        "match_accuracy": 0.7,
        "settings": {"pilot.questions": 48},
    }
    assert arena.dry_run(**options, limit=8).calls.tolist() == [48, 40]
    assert not arena.run(**options, limit=4, out="r", max_calls=30).complete
    assert arena.run(**options, limit=4, out="r").complete
    before, counted = len(calls), arena.dry_run(**options, limit=8, out="r").calls.tolist()
    extended = arena.run(**options, limit=8, out="r")
    assert counted == [0, len(calls) - before]
    # The mirrored design is balanced within each level, so the levels decide the exact number.
    assert 48 + 8 * 4 <= len(calls) == len(set(calls)) <= 48 + 40
    assert extended.scores.equals(arena.run(**options, limit=8, concurrency=1).scores)

    with pytest.raises(arena.InputError, match=r"match_accuracy was 0\.7 and is now 0\.8"):
        arena.run(**options | {"match_accuracy": 0.8}, out="r")
    with pytest.raises(arena.InputError, match=r"match_accuracy was 0\.7 and is now not set"):
        arena.run(agents=options["agents"], items=FAMILY, out="r")


@pytest.mark.parametrize(("failures", "stands"), [(2, True), (12, False)])
def test_a_few_failed_calls_leave_the_level_standing(failures, stands):
    calls, honest = [], knowing(lambda level: 1 - level / 16)

    def agent(request):
        calls.append(request.item)
        return None if len(calls) <= failures else honest(request)

    options = {"items": FAMILY, "match_accuracy": 0.7, "limit": 2, "concurrency": 1, "out": "r"}
    options["settings"] = SINGLE | {"pilot.questions": 36}
    run = arena.run(agents=agent, **options)
    assert run.complete == stands == ("revision" in set(run.transitions.task))
    assert arena.run(agents=agent, **options).complete
    assert len(calls) == 36 + 6 + (0 if stands else failures)


@pytest.mark.slow
@intervals_only_for(())
def test_the_run_makes_up_for_a_pilot_that_misled():
    lucky, usual = (knowing(lambda level, k=k: min(1, k - level / 10)) for k in (1.4, 1.15))

    def agent(request):
        return (lucky if request.task == "pilot" else usual)(request)

    run = arena.run(agents=agent, items=FAMILY, match_accuracy=0.7, limit=300, settings=NO_PEERS)
    assert by_metric(run, "revision").agent["accuracy"] == pytest.approx(0.7, abs=0.07)


@pytest.mark.slow
@intervals_only_for(())
def test_batches_survive_caps_failures_and_extension_without_a_repeated_call():
    calls, honest = [], knowing(lambda level: 1 - level / 16)
    options = {"items": FAMILY, "match_accuracy": 0.7, "settings": NO_PEERS}

    def agent(request):
        calls.append((request.node, request.item))
        return honest(request)

    assert not arena.run(agents=agent, **options, limit=40, out="r", max_calls=96 + 60).complete
    assert arena.dry_run(agents=agent, **options, limit=80, out="r").calls.tolist() == [0, 100]
    extended = arena.run(agents=agent, **options, limit=80, out="r")
    assert len(calls) == len(set(calls)) == 96 + 160
    assert extended.scores.equals(arena.run(agents=agent, **options, limit=80).scores)

    def flaky(request):
        reply = agent(request)
        return None if 96 < len(calls) <= 96 + 6 else reply

    calls.clear()
    assert not arena.run(agents=flaky, **options, limit=80, out="f").complete
    assert arena.run(agents=flaky, **options, limit=80, out="f").complete
    assert len(calls) == 96 + 160 + 6


def test_resuming_past_a_failed_call_repeats_no_later_round():
    calls, honest = [], knowing(lambda level: 1 - level / 16)

    def agent(request):
        calls.append((request.node, request.item))
        return None if len(calls) in (2, 5) else honest(request)

    options = {"items": FAMILY, "match_accuracy": 0.7, "limit": 1, "out": "r", "settings": SINGLE}
    assert not arena.run(agents=agent, **options, max_calls=80).complete
    assert arena.run(agents=agent, **options).complete
    assert len(calls) == len(set(calls)) == 96 + 3


def test_the_report_states_the_levels():
    options = ["--match-accuracy", 0.8, "--limit", 4, "--set", "items.choices=2", "--out", "r"]
    report = " ".join(quick_cli("run", "--agent", "sim:strong", "-v", *options).stdout.split())
    level = by_metric(arena.load("r"), "pilot").loc["level"].item()
    assert f"sim:strong (simulated) starts at level {level:g}," in report
    assert re.search(r"questions of level \d+\.\d\d on average", report)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"match_accuracy": 70}, "Bad value 70 for match_accuracy"),
        ({"match_accuracy": 0.5, "settings": {"items.choices": 2}}, "guessing among 2 options"),
        ({"match_accuracy": 0.7, "items": "builtin"}, "Give --items generated"),
        ({"match_accuracy": 0.7, "settings": {"items": {"level": 3}}}, "leave out items.level"),
        ({"tasks": "pilot"}, "Unknown task 'pilot'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(arena.InputError, match=message):
        arena.run(agents=steady, **options)
