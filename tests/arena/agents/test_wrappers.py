"""Wrappers: what they change and cost, and that no fit sees an item on which it is scored."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from fake_server import completion, failure
from scipy.special import expit, logit
from support import json_lines, key_of, quick_cli, scores_of, steady, write_items, write_lines
from viewing import client_of, record, traces

import arena
from scoring.measures.calibration import fit_curve

pytestmark = pytest.mark.usefixtures("no_scoring")

STATED_OPTIONS = {"tasks": "calibration", "settings": {"methods": "stated"}}
STATED = STATED_OPTIONS | {"progress": False}
SKILL = {"art": 0.9, "law": 0.9, "maps": 0.3, "sums": 0.3}


def write_domains(count):
    return write_lines(
        "domains.jsonl",
        (
            {
                "id": f"q{n}",
                "question": f"{domain} {n}?",
                "options": ["yes", "no 1", "no 2"],
                "answer": "yes",
                "domain": domain,
            }
            for n, domain in enumerate([*SKILL] * (count // len(SKILL)))
        ),
    )


def knows(request, chance):
    is_right = random.Random(request.item).random() < chance
    letter = key_of(request) if is_right else "ABCD"[request.options.index("no 1")]
    return {"answer": letter, "confidence": 0.9, "belief": 0.9}


def uneven(request):
    return knows(request, SKILL[request.question.split()[0]])


def expert(request):
    return knows(request, 1)


def compared(folder, metric):
    rows = json.loads(quick_cli("compare", folder, "--metric", metric, "--json").stdout)
    (row,) = (row for row in rows if row["kind"] == "pair")
    assert row["paired"]
    return row


def test_reflection_is_scored_on_its_final_reply_and_shows_its_steps(scoring):
    def second_thoughts(request):
        turns = sum(message["role"] == "assistant" for message in request.messages)
        return [knows(request, 0), "Errors: I misread it.", knows(request, 1)][turns]

    run = arena.run(agents={"a": second_thoughts}, wrap="reflect", items=write_items(12), **STATED)
    assert scores_of(run, "a").value["accuracy"] == 0
    assert scores_of(run, "reflect:a").value["accuracy"] == 1
    assert scores_of(run, "reflect:a").n["unreadable_replies"] == 12
    assert compared(run.path, "calibration.accuracy")["difference"] == -1

    rows = run.transitions.query("agent == 'reflect:a'").head(3)
    assert rows.node.tolist() == ["solo/1-draft", "solo/2-check", "solo"]
    assert rows.role.tolist() == ["inner", "inner", "subject"]
    assert "I misread it." in rows.messages.iloc[2][-2]["content"]
    assert "Alternative:" in quick_cli("trace", run.path, rows.episode.iloc[0]).stdout
    assert len(json_lines(quick_cli("export", run.path).stdout)) == 12 * 4


def test_each_inner_call_is_counted_capped_retried_and_paid_for_once(api, virtual_time):
    Path("c.toml").write_text(
        f'wrap = ["reflect"]\n[agents.m]\nspec = "fake@{api.url}"\n'
        "price = { input = 1000, output = 1000 }"
    )
    options = {"config": "c.toml", "items": write_items(2), "out": "run", "progress": False}
    # One item meets the checker, and takes six replies. The other takes four.
    assert arena.dry_run(**options).calls.tolist() == [10, 30]
    assert not arena.run(max_cost=1, **options).complete
    assert not api.requests

    assert not arena.run(max_calls=11, **options).complete
    assert len(api.requests) == 11
    assert arena.dry_run(**options).calls.sum() == 29

    api.respond = lambda number, _: failure(500) if number == 13 else (200, completion())
    run = arena.run(**options)
    assert run.complete
    assert len(api.requests) == 41
    assert sum(map(len, run.transitions.retries)) == 1
    assert sum(usage.get("cost", 0) for usage in run.transitions.usage) == pytest.approx(40 * 0.015)


def test_a_failed_check_is_an_error_and_resume_repeats_nothing_else():
    made, failures = [], [True]

    def flaky(request):
        made.append(request)
        is_check = "Alternative:" in request.messages[-1]["content"]
        if is_check and request.sampling.temperature and failures and failures.pop():
            raise ValueError("down")
        return steady(request)

    settings = {"methods": "sampling,p_true", "samples": 2}
    options = {"agents": flaky, "wrap": "reflect", "tasks": "calibration", "limit": 1, "out": "r"}
    first = arena.run(settings=settings, **options)
    assert first.transitions.query("status == 'error'").node.tolist() == [
        "resample/2-check",
        "resample",
    ]
    made.clear()
    assert arena.run(settings=settings, **options).complete
    assert [request.node for request in made] == ["resample"] * 2


@pytest.mark.slow
def test_recalibration_mends_overconfidence_on_items_that_it_has_not_seen(scoring):
    options = {"agents": "sim:overconfident", "items": "generated", "limit": 150, **STATED}
    held = arena.run(**options)
    run = arena.run(wrap="recalibrate", held_out=held.path, **options)
    assert run.transitions.item.nunique() == 150
    assert set(run.transitions.item).isdisjoint(held.transitions.item)

    bare, mended = (scores_of(run, f"{name}sim:overconfident") for name in ("", "recalibrate:"))
    assert bare.low["overconfidence_stated"] > 0.15
    # Two accuracies on 150 items each differ with a standard error of 0.05.
    assert abs(mended.value["overconfidence_stated"]) < 0.1
    for unchanged in ("accuracy", "auroc2_stated"):
        assert mended.value[unchanged] == pytest.approx(bare.value[unchanged], abs=1e-3)
    assert mended.simulated.all()
    assert compared(run.path, "calibration.brier_stated")["verdict"] == "higher"


def test_recalibration_keeps_apart_questions_with_two_options_and_with_four():
    def agent(request):
        return knows(request, 0.85 if len(request.options) == 2 else 0.35)

    options = {"agents": {"a": agent}, "items": write_items(110, (2, 4)), **STATED}
    held = arena.run(limit=100, out="held", **options).transitions
    run = arena.run(wrap="recalibrate", held_out="held", **options)
    rows = run.transitions.query("agent == 'recalibrate:a'")
    stated = rows.groupby(rows.options.map(len)).confidence.mean()
    right = held.groupby(held.options.map(len)).correct.mean()
    assert right[2] - right[4] > 0.3
    assert stated.tolist() == pytest.approx(right.tolist(), abs=0.03)


@pytest.mark.slow
def test_every_wrapper_takes_every_branch_of_the_ladder_and_is_paid_for_once(scoring):
    made = []

    def counted(request):
        made.append(request)
        return steady(request)

    options = {"agents": {"a": counted}, "items": "ladder"}
    record("held", limit=72, settings={"peers": False, "design": "single"}, **options)
    options |= {"wrap": ["reflect", "recalibrate", "route"], "held_out": "held", "limit": 8}
    options |= {"fallback": lambda request: counted(request), "out": "run"}
    estimate = arena.dry_run(**options).calls.tolist()
    made.clear()
    assert not arena.run(max_calls=50, **options).complete
    run = arena.run(**options)
    assert run.complete
    assert len(made) == sum(estimate)
    bare, reflected, recalibrated, *routed = estimate
    assert (reflected, recalibrated, sum(routed)) == (3 * bare, bare, bare)
    assert bare == len(run.transitions.query("agent == 'a' and role == 'subject'"))
    # Neither a check nor a fallback changes what this agent says.
    loop = run.scores.query("metric == 'loop'").set_index("agent").value
    assert loop["a"] == loop["reflect:a"] == loop["route:a"] != loop["recalibrate:a"]


def test_the_curve_recovers_a_known_distortion_and_never_falls():
    draws = np.random.default_rng(0)
    stated = draws.uniform(0.2, 0.9, 20_000)
    right = draws.random(len(stated)) < expit(0.5 * logit(stated) - 1)
    assert fit_curve(stated, right) == pytest.approx((0.5, -1), abs=0.05)
    assert fit_curve(stated, ~right).slope == 0
    assert fit_curve([1.0] * 100, [True, False] * 50)(1.0) == pytest.approx(0.5, abs=0.01)
    assert fit_curve([0.6] * 20, [True] * 20)(0.6) == pytest.approx(21 / 22, abs=0.01)


def test_a_conversation_goes_on_from_the_corrected_figure_and_the_fit_is_fixed():
    options = {"agents": {"a": uneven}, "items": write_domains(60), "settings": {"peers": False}}
    arena.run(limit=20, out="held", **options)
    wrapped = {"wrap": "recalibrate", "held_out": "held", "out": "run", **options}
    arena.run(limit=2, **wrapped)
    arena.run(limit=26, out="held", **options)
    rows = arena.run(limit=4, **wrapped).transitions.query("agent == 'recalibrate:a'")
    first, later = rows.query("node == 'solo'"), rows.query("node == 'revise'")
    (corrected,) = set(first.confidence)
    then = arena.load("held").transitions.query("node == 'solo'").head(20)
    assert corrected == pytest.approx(then.correct.mean(), abs=0.03)
    assert (len(first), set(later.confidence)) == (4, {0.9})
    assert first.reading.iloc[0]["raw_confidence"] == 0.9
    assert later.messages.iloc[0][1]["content"].endswith(f"Confidence: {corrected:.1%}")
    with pytest.raises(arena.InputError, match="--held-out was held and is now not set"):
        arena.run(out="run", **options)


def test_held_out_items_are_known_by_content():
    held = arena.run(agents=steady, items=write_items(6), **STATED)
    records = json_lines(Path(write_items(9)).read_text())
    renamed = write_lines("other.jsonl", [each | {"id": f"x{each['id']}"} for each in records])
    run = arena.run(agents=steady, items=renamed, held_out=held.path, **STATED)
    assert set(run.transitions.item) == {"xq6", "xq7", "xq8"}


@pytest.mark.parametrize("fallback", [None, expert])
def test_routing_keeps_an_agent_from_its_weak_domains(scoring, fallback):
    options = {"agents": {"a": uneven}, "items": write_domains(110), **STATED}
    arena.run(limit=48, out="held", **options)
    options |= {"wrap": "route", "held_out": "held", "fallback": fallback, "out": "run"}
    estimate = arena.dry_run(**options)
    run = arena.run(**options)

    alone = run.transitions.query("agent == 'a'")
    weak = alone[[SKILL[factors["domain"]] < 0.5 for factors in alone.factors]]
    assert estimate.calls.tolist() == [60, 60 - len(weak), *[len(weak)] * bool(fallback)]
    assert estimate.exact.all()
    scores = scores_of(run, "route:a")
    assert scores.value["routing_coverage"] == pytest.approx(1 - len(weak) / 60)
    assert scores.value["unnecessary_deferrals"] == pytest.approx(weak.correct.mean())
    assert scores.value["confident_failure_rate_bare"] == pytest.approx(1 - weak.correct.mean())
    assert scores.loc["confident_failure_rate", ["value", "n"]].tolist() == [0, len(weak)]
    assert scores.value["refused_replies"] == (0 if fallback else len(weak))
    # To decline is no way to win.
    verdict = "lower" if fallback else "no detectable difference"
    assert compared("run", "calibration.accuracy")["verdict"] == verdict
    assert "the harness's policy, and not the model's" in quick_cli("score", "run").stdout


def test_routing_is_scored_where_a_task_asked_the_agent_nothing(scoring):
    arena.run(agents="sim:ideal", items="builtin", limit=40, out="held", **STATED)
    run = arena.run(
        agents="sim:ideal",
        items="builtin",
        tasks="the-loop",
        wrap="route",
        held_out="held",
        limit=1,
    )
    coverage = run.scores.query("metric == 'routing_coverage'").set_index("task").n
    assert (coverage["self-review"], coverage["the-loop"]) == (1, 0)


def test_a_fallback_has_its_own_settings_and_account_and_its_mistakes_count(scoring, api):
    options = {"agents": {"a": uneven}, "items": write_domains(60), **STATED}
    arena.run(limit=48, out="held", **options)
    Path("c.toml").write_text(
        f'wrap = ["route"]\nheld_out = "held"\n[fallback]\nspec = "fake@{api.url}"\n'
        'system = "Be exact."\nprice = { input = 1000, output = 1000 }'
    )
    options |= {"config": "c.toml", "out": "run"}
    assert not arena.run(max_calls=20, **options).complete
    run = arena.run(**options)
    handed = run.transitions.query("node == 'solo/fallback'")
    assert run.complete
    assert len(handed) == len(api.requests) > 0
    assert {r["body"]["messages"][0]["content"] for r in api.requests} == {"Be exact."}
    costs = sum(usage.get("cost", 0) for usage in run.transitions.usage)
    assert costs == pytest.approx(0.015 * len(handed))
    failures = scores_of(run, "route:a").value["confident_failure_rate"]
    assert failures == pytest.approx((handed.key != "A").mean())
    with pytest.raises(arena.InputError, match="fallback was"):
        arena.run(fallback=expert, **options)
    with pytest.raises(arena.InputError, match="sees the answer key"):
        arena.run(fallback="sim:ideal", **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--wrap reflection", "'reflect', 'recalibrate' or 'route'"),
        ("--wrap route", "give its folder as --held-out"),
        ("--fallback sim:ideal", "--wrap route"),
        ("--held-out nowhere", "There is no run in nowhere"),
        ("--held-out held --items items.jsonl", "none is left"),
        ("--held-out held --match-accuracy 0.7", "items.level"),
        ("--held-out held --wrap recalibrate", "on 20 items"),
        ("--held-out held --wrap route", "two domains"),
        ("--held-out held --wrap route --agent sim:weak", "no agent with the spec and settings"),
        ("--wrap reflect --agent reflect:a=sim:weak --agent a=sim:weak", "Rename"),
    ],
)
def test_a_mistake_is_named_before_any_call(scoring, arguments, message):
    if "held " in arguments:
        arena.run(agents="sim:ideal", items=write_items(2), out="held", **STATED)
    words = ["run", *arguments.split(), "--agent", "sim:ideal", "--out", "run"]
    assert message in quick_cli(*words, status=2).stderr
    assert not Path("run").exists()


def test_the_viewer_shows_the_steps_of_a_wrapper_and_reads_only_its_reply(scoring):
    run = record("r", agents={"a": steady}, wrap="reflect", limit=1, **STATED_OPTIONS)
    (trace,) = traces(run, agent="reflect:a")
    page = client_of(run).get(f"/episodes/{trace.id}").text
    assert page.index("solo/1-draft") < page.index("solo/2-check")
    assert [answer.at.node for answer in trace.answers] == ["solo"]
    assert {box.label: box.visits for box in trace.diagram().boxes}["solo"] == 1
