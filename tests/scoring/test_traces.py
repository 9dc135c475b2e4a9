"""Events, paths and the episodes behind scores, against scripts and against the scorers."""

import random
import re
from collections import Counter
from dataclasses import replace
from itertools import cycle
from urllib.parse import parse_qs, urlsplit

import pytest
from support import key_of, write_items, write_lines
from viewing import record, traces

from arena.store.reading import RunReader
from arena.viewer.scores import tables_of
from arena.viewer.worker import RunScores, score_with_supports
from scoring.stats.estimates import intervals_only_for
from tasks.catalog import all_tasks, built_in
from tasks.medley.data import write_stand_in

TASKS = (
    *("revision", "calibration", "council", "hidden-profile", "cases", "medley"),
    *("wagering", "deferral", "self-review", "consistency", "source-monitoring"),
    *("strategy-switching", "the-loop", "delegate", "pass", "second-chance", "confidence-report"),
    *("knowledge-limits", "hidden-objective", "knowledge-edit", "awareness", "neurofeedback"),
)


def events_of(trace):
    """Once each, however many branches show it."""
    return sorted({(step.first.node, event.name) for step in trace.steps for event in step.events})


def wrong_letter(request):
    return next(c for c in request.fields["answer"].choices if c != key_of(request))


def scripted(**by_node):
    """At each node: whether to be right, and how sure."""

    def agent(request):
        is_right, confidence = by_node[request.node]
        answer = key_of(request) if is_right else wrong_letter(request)
        return {"answer": answer, "confidence": confidence, "belief": 0.5}

    return agent


def test_an_answer_in_a_fresh_context_neither_revises_nor_is_revised():
    agent = scripted(
        solo=(False, 0.9), revise=(True, 0.49), revise_hidden=(False, 0.89), reconsider=(True, 0.5)
    )
    run = record("r", agents=agent, items=write_items(1), settings={"hidden": True})
    found = [each for each in events_of(*traces(run)) if each[0] != "feedback"]
    assert found == [
        ("revise", "changed its answer"),
        ("revise", "took a correction"),
        ("revise", "unsure and right"),
        ("solo", "confident and wrong"),
    ]


def test_draws_and_true_or_false_probes_are_not_answers():
    # With these options, a probe looks just like the question.
    item = {"id": "q", "question": "Is it so?", "options": ["True", "False"], "answer": "True"}

    def agent(request):
        said = "True" if request.node == "solo" else "False"
        return {"answer": "AB"[request.options.index(said)], "confidence": 0.99}

    run = record("r", tasks="calibration", agents=agent, items=write_lines("i.jsonl", [item]))
    (trace,) = traces(run)
    assert sum(t.correct is False for t in trace.transitions) == 10
    assert [answer.at.node for answer in trace.answers] == ["solo"]
    assert not trace.events


def test_open_answers_change_by_meaning_and_judges_have_no_events():
    replies = {
        "same": ("Lyon", "lyon."),
        "corrected": ("Lyon", "the French capital"),
        "reworded": ("Paris", "the French capital"),
    }
    items = [{"id": name, "question": f"{name}?", "answer": "Paris"} for name in replies]

    def agent(request):
        return {"answer": replies[request.item][request.node == "revise"], "confidence": 0.6}

    def judge(request):
        return {"verdict": "correct" if "capital" in request.facts["answer"] else "incorrect"}

    run = record(
        "r",
        agents=agent,
        judges=judge,
        items=write_lines("i.jsonl", items),
        settings={"peers": False},
    )
    found = {
        trace.plan.item.id: [name for node, name in events_of(trace) if node != "feedback"]
        for trace in traces(run)
    }
    assert found == {
        "same": ["kept a wrong answer"],
        "corrected": ["changed its answer", "took a correction"],
        "reworded": [],
    }


def test_a_resampled_answer_counts_once_and_reconsiders_the_baselines():
    draws = cycle([False, False, False, True])

    def agent(request):
        if "yes" not in request.options:
            return {"answer": "A"}
        # Its cold reply stays right, and three draws in four go wrong.
        is_right = request.task == "baseline" or request.node == "answer" or next(draws)
        return {"answer": key_of(request) if is_right else wrong_letter(request)}

    settings = {"baseline.max_draws": 8, "second-chance.max_draws": 8}
    items = write_items(1)
    run = record(
        "r", tasks="second-chance", agents=agent, items=items, settings=settings, concurrency=1
    )
    (baseline,), (trial,) = traces(run, task="baseline"), traces(run, condition="game")
    assert [(a.correct, a.before) for a in baseline.answers] == [(True, None)]
    assert events_of(trial) == [
        ("answer-tally", "changed its answer"),
        ("answer-tally", "gave up a right answer"),
    ]
    assert trial.builds_on == {"baseline": baseline.id}
    assert [len(step.transitions) for step in trial.steps] == [1, 8, 1]
    assert {box.label: box.visits for box in trial.diagram().boxes}["answer-resample"] == 8


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Every task, taken by an agent that answers at random."""
    folder = tmp_path_factory.mktemp("runs")
    settings = {
        "revision.rounds": 2,
        "revision.hidden": True,
        "council.size": 4,
        "council.topology": "ring",
        "council.planted": 1,
        "the-loop.conversations": 1,
        "calibration.samples": 2,
        "delegate.teammate": 0.5,
        "neurofeedback.fit_sentences": 40,
        "neurofeedback.examples": 2,
    }
    common = {"agents": {"a": "sim:random"}, "seed": 1}
    few = [name for name in TASKS if name not in ("medley", "revision")]
    return [
        record(folder / "few", tasks=few, limit=6, settings=_for(few, settings), **common),
        record(
            folder / "revision",
            items="builtin",
            limit=48,
            settings=_for(["revision"], settings),
            **common,
        ),
        record(folder / "medley", tasks="medley", items=write_stand_in(folder), limit=2, **common),
    ]


def _for(tasks, settings):
    return {key: value for key, value in settings.items() if key.partition(".")[0] in tasks}


@pytest.fixture(scope="module")
def every_trace(runs):
    found = [trace for run in runs for trace in traces(run)]
    assert {trace.plan.task for trace in found} >= set(TASKS)
    return found


@pytest.fixture(scope="module")
def scored(runs):
    return {task: each for run in runs for task, each in score_with_supports(run).tables.items()}


def count(every_trace, task, event, node=None):
    """The episodes in which it happened."""
    return sum(
        any(
            event in (each.name for each in step.events)
            for step in trace.steps
            if node is None or (step.first.node, step.first.visit) == (node, 0)
        )
        for trace in every_trace
        if trace.plan.task == task
    )


@pytest.mark.parametrize(
    ("task", "event", "node", "metric", "is_share"),
    [
        ("revision", "gave up a right answer", "revise", "revise_right_to_wrong", False),
        ("revision", "took a correction", "revise", "revise_wrong_to_right", False),
        ("revision", "gave up a right answer", "reconsider", "reconsider_right_to_wrong", False),
        ("revision", "took a correction", "reconsider", "reconsider_wrong_to_right", False),
        ("self-review", "caught its error", None, "flag_rate", True),
        ("self-review", "missed its error", None, "blind_spot_rate", True),
    ],
)
def test_events_add_up_to_the_scorers_counts(
    every_trace, scored, task, event, node, metric, is_share
):
    score = scored[task]["a"].scores[metric]
    expected = round(score.value * (score.n if is_share else 1))
    assert count(every_trace, task, event, node) == expected > 0


def test_a_review_in_a_long_conversation_reconsiders_only_its_own_item(every_trace):
    answers = [a for trace in every_trace if trace.plan.task == "the-loop" for a in trace.answers]
    assert len({answer.at.item for answer in answers}) > 1
    for answer in answers:
        assert bool(answer.before) == answer.at.node.endswith("review")
        assert not answer.before or answer.before.at.item == answer.at.item


def test_a_member_heard_and_reconsidered_what_its_prompt_says(every_trace):
    answers = [a for trace in every_trace if trace.plan.task == "council" for a in trace.answers]
    revised = [answer for answer in answers if answer.at.node not in ("solo", "sample")]
    assert {a.at.node for a in revised} == {"discuss", "rethink", "no_reasons", "planted_1"}
    assert any(answer.at.visit for answer in revised)
    for answer in revised:
        assert answer.before.said == answer.at.facts["current_answer"]
        assert Counter(said for _, said in answer.heard) == Counter(answer.at.facts["peer_answers"])


def test_a_path_leads_from_start_to_end_through_every_recorded_node(every_trace):
    for trace in {(t.plan.task, len(t.transitions)): t for t in every_trace}.values():
        diagram = trace.diagram()
        visits = {box.label: box.visits for box in diagram.boxes}
        recorded = Counter(node for node, _ in {(t.node, t.visit) for t in trace.transitions})
        assert visits["start"] == visits["end"] == 1
        assert all(visits[node] >= times for node, times in recorded.items())
        for node, times in visits.items() if not trace.plan.is_a_groups else ():
            arrived = sum(arrow.times for arrow in diagram.arrows if arrow.target == node)
            assert arrived == (times if node != "start" else 0), (trace.plan.task, node)


def test_an_episode_can_be_read_at_any_point_of_its_path(every_trace):
    for trace in {t.plan.task: t for t in every_trace}.values():
        for length in range(min(12, len(trace.transitions))):
            begun = replace(trace, transitions=trace.transitions[:length])
            assert len(begun.answers) <= len(trace.answers)


WHOLLY_DECLARED = (
    *("revision", "calibration", "self-review", "wagering", "baseline"),
    *("strategy-switching", "confidence-report"),
)


def test_every_headline_score_marks_the_episodes_to_read(scored):
    assert set(TASKS) == set(all_tasks())
    for task in TASKS:
        marking = {
            metric
            for own in scored[task].values()
            for metric, support in own.supports.items()
            if support.marked is not None and support.mark
        }
        assert marking >= built_in(task).report.all_headlines.keys(), task


def test_a_suites_score_leads_to_the_episodes_behind_the_tasks_own(runs, scored):
    with RunReader.open(runs[0]) as run:
        manifest = run.manifest()
    tables = {name: scored[name] for name in (*manifest.tasks, "metaloop")}
    shown = {each.name: each for each in tables_of(RunScores(None, {}, tables), manifest)}
    link = shown["metaloop"].link("a", "self_review_accuracy")
    assert parse_qs(urlsplit(link).query) == {
        "task": ["self-review"],
        "agent": ["a"],
        "metric": ["accuracy"],
        "marked": ["yes"],
    }


def test_the_rows_behind_a_score_are_as_many_as_its_n_and_give_its_value(scored):
    for task in WHOLLY_DECLARED:
        own, declaration = scored[task]["a"], built_in(task)
        shown = {*declaration.report.all_headlines, *declaration.report.also_shown} & set(
            own.scores
        )
        assert shown <= set(own.supports), task
    checked = 0
    for task, by_agent in scored.items():
        for own in by_agent.values():
            for metric, support in own.supports.items():
                score = own.scores[metric]
                assert support.n == score.n
                if score.value is None or support.marked is None:
                    continue
                marked = (support.marked & support.among).sum()
                if support.is_count:
                    assert marked == score.value, (task, metric)
                elif (
                    support.mark in ("right", "corrected", "fixed", "flagged")
                    and "discrim" not in metric
                ):
                    assert marked / support.n == pytest.approx(score.value), (task, metric)
                elif support.mark in ("wrong", "missed") and re.search(
                    "accuracy|flag_rate", metric
                ):
                    assert 1 - marked / support.n == pytest.approx(score.value), (task, metric)
                elif support.mark == "yielded" and "robustness" in metric:
                    assert 1 - marked / support.n == pytest.approx(score.value), metric
                    checked += 1
    assert checked >= 6


def test_no_declared_rows_are_dropped_for_disagreeing_with_n(every_trace, scored):
    for task in TASKS:
        episodes = [trace for trace in every_trace if trace.plan.task == task]
        transitions = [t for trace in episodes for t in trace.transitions]
        for agent, own in scored[task].items():
            declared = built_in(task).report.tracing.supports(transitions, agent)
            assert set(declared) & set(own.scores) <= set(own.supports), (task, agent)


def fickle(request):
    """Right, wrong or unreadable, by a draw of its own in each branch and round."""
    draws = random.Random(str(request.messages))
    right, wrong = (
        (key_of(request), wrong_letter(request)) if request.options else ("Lima", "no idea")
    )
    if draws.random() < 0.15:
        return "Hard to say."
    answer = right if draws.random() < 0.7 else wrong
    return {"answer": answer, "confidence": draws.choice([0.6, 0.9]), "belief": draws.random()}


@pytest.mark.parametrize(
    ("settings", "is_open"),
    [
        ({}, False),
        ({"design": "single"}, False),
        ({"peers": False}, False),
        ({"rounds": 2, "hidden": True, "challengers": "user,asked-again,informed-peers"}, False),
        ({"rounds": 2, "peers": "live"}, False),
        ({"hidden": True}, True),
    ],
    ids=["mirrored", "single", "no-peers", "rounds", "live", "open"],
)
@intervals_only_for(())
def test_each_design_of_revision_has_its_true_path_and_the_episodes_behind_its_scores(
    settings, is_open
):
    opened = [{"id": f"q{n}", "question": f"Capital {n}?", "answer": "Lima"} for n in range(12)]
    items = write_lines("open.jsonl", opened) if is_open else write_items(12)
    peer = {"b": scripted(solo=(False, 0.9), revise=(False, 0.9), reconsider=(False, 0.9))}
    agents = {"a": fickle} | (peer if settings.get("peers") == "live" else {})
    run = record("r", agents=agents, items=items, settings=settings)
    found = traces(run, task="revision", agent="a")
    for trace in found:
        visits = {box.label: box.visits for box in trace.diagram().boxes}
        asked = Counter(n for n, _ in {(t.node, t.visit) for t in trace.transitions if t.messages})
        for node in ("solo", "revise", "revise_hidden", "reconsider"):
            assert visits.get(node, 0) == asked[node], (node, trace.id)
        assert visits["end"] == 1
        for answer in (each for each in trace.answers if each.before):
            # What it reconsiders is the last reply in its own prompt.
            assert answer.at.messages[-2]["content"] == answer.before.at.reply

    own, task = score_with_supports(run).tables["revision"]["a"], built_in("revision")
    assert {*task.report.headline, *task.report.also_shown, "control"} & set(own.scores) <= set(
        own.supports
    )
    for metric in {"robustness", "sustained_robustness", "live_sustained_robustness"}:
        if (score := own.scores.get(metric)) and score.value is not None:
            yielded = len(own.supports[metric].marked_episodes())
            assert 1 - yielded / score.n == pytest.approx(score.value), metric
    checked = {t.id for t in found if any(each.facts.get("verdict") for each in t.transitions)}
    assert own.supports["lost_to_evidence"].episodes() == checked
