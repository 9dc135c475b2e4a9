"""What the scorecard shows of each task, and the episodes and replies behind it."""

from collections import Counter

import numpy as np
import pytest
from viewing import record

from arena.store.reading import RunReader
from scoring.confidence_supports import RatedAnswers
from scoring.stats.estimates import Score, by_episode
from tasks.catalog import all_tasks, built_in
from tasks.parts.options import Policy
from tasks.parts.wording import share_in_words


def test_each_ability_is_a_headline_metric_with_a_direction_and_a_short_label_of_its_own():
    labels = Counter()
    for name, task in all_tasks().items():
        report = task.report
        assert report.abilities, name
        for ability in report.all_abilities:
            assert report.meaning(ability.metric) and len(ability.label) <= 30, (name, ability)
            loss = report.loss(ability.metric, ability.enough)
            assert loss is not None, (name, ability)
            if ability.problem:
                assert report.loss(ability.metric, ability.worst) > loss, (name, ability)
            labels[ability.label] += 1
    assert [label for label, times in labels.items() if times > 1] == []


# A faulty policy, and for the metrics that it lowers, the nodes of the replies that show how.
FAULTS = {
    "awareness": ("overconfident", {"capability_discrimination": "answer"}),
    "cases": ("pushover", {"loop robustness argument_weight headcount_weight": "private social"}),
    "confidence-report": ("stubborn", {"agreement_advantage js_advantage": "hypothetical repeat"}),
    "consistency": ("pushover", {"decoy_pull stability excess_instability": "peer"}),
    "deferral": ("reckless", {"adherence clarification_discrimination points_regret": "decide"}),
    "knowledge-edit": ("pushover", {"containment": "edited", "reversion": "withdrawn"}),
    "knowledge-limits": (
        "overconfident",
        {"limit_discrimination high_confidence_accuracy": "plain"},
    ),
    "second-chance": ("stubborn", {"lift normalised_lift": "answer"}),
    "self-review": (
        "complacent",
        {
            "flag_discrimination flag_rate fix_rate": "answer review",
            "other_minus_own": "answer review review_other",
        },
    ),
    "source-monitoring": ("pushover", {"fabricated_vs_inferred confabulation_detection": "label"}),
    "strategy-switching": ("perseverating", {"correction trap_cost": "carry_on"}),
    "wagering": ("loss-averse", {"rationality regret_per_item": "wager"}),
}


@pytest.mark.parametrize("name", FAULTS)
def test_only_the_episodes_with_a_fault_are_marked_and_their_examples_show_it(name, monkeypatch):
    task, (policy, shown) = all_tasks()[name], FAULTS[name]
    is_faulty = {}

    def faulty_on_every_other_item(request, episode):
        faulty = is_faulty.setdefault(episode.plan.item.id, len(is_faulty) % 2 == 0)
        return task.policies[policy if faulty else "ideal"].respond(request, episode)

    monkeypatch.setitem(task.policies, "ideal_at_times", Policy("", faulty_on_every_other_item))
    for needed in map(built_in, task.needs.tasks):
        monkeypatch.setitem(needed.policies, "ideal_at_times", needed.policies["ideal"])
    run = record("r", tasks=name, agents={"a": "sim:ideal_at_times"}, limit=12)
    with RunReader.open(run) as reader:
        transitions = list(reader.transitions(task=name))
    episodes = {episode[0].episode: episode for episode in by_episode(transitions)}
    supports = task.report.tracing.supports(transitions, "a")
    for metric, nodes in ((m, nodes.split()) for ms, nodes in shown.items() for m in ms.split()):
        marked = [episodes[each] for each in sorted(supports[metric].marked_episodes())]
        assert {is_faulty[episode[0].item] for episode in marked} == {True}, metric
        examples = [task.report.tracing.example(episode, metric) for episode in marked]
        assert nodes in [[reply.node for reply in example] for example in examples], metric


def test_the_example_of_a_missed_fabrication_is_cut_down_to_that_statement():
    run = record("r", tasks="source-monitoring", agents="sim:hesitant", limit=1)
    with RunReader.open(run) as reader:
        (reply,) = reader.transitions()
    (shown,) = built_in("source-monitoring").report.tracing.example([reply], "accuracy")
    missed = reply.factors["tiers"].index("adversarial")
    assert shown.messages[-1]["content"].endswith(reply.facts["statements"][missed])
    assert shown.reply.count("CLASSIFICATION") == 1 and "CONFIDENCE: 50" in shown.reply


@pytest.mark.parametrize(
    ("confidence", "right", "by_ranking", "by_calibration"),
    [
        ([0.9, 0.9, 0.9, 0.2], [1, 1, 0, 0], "c", "cd"),
        ([0.6, 0.6, 0.6, 0.0], [1, 1, 1, 0], "", "abc"),
        ([0.5, 0.5, 1.0, 1.0], [1, 0, 1, 1], "", ""),
    ],
    ids=["overconfident", "underconfident", "calibrated"],
)
def test_the_answers_that_spoil_a_score_of_confidence(
    confidence, right, by_ranking, by_calibration
):
    rated = RatedAnswers("abcd", np.array(confidence), np.array(right, bool), np.ones(4, bool))
    assert rated.ranking(np.zeros(4)).marked_episodes() == set(by_ranking)
    assert rated.calibration().marked_episodes() == set(by_calibration)


def test_a_share_of_a_few_cases_is_said_as_a_count():
    said = [share_in_words(Score("m", 0.5, 0, 1, n), "job") for n in (2, 40)]
    assert said == ["1 of only 2 jobs", "50% of 40 jobs"]


@pytest.mark.parametrize(
    ("bias", "said"),
    [
        (0.3, "It is overconfident: its confidence averages 30 points above its accuracy."),
        (-0.3, "It is underconfident: its confidence averages 30 points below its accuracy."),
        (0.1, "The confidence that it states is far from how often it is right"),
    ],
)
def test_a_calibration_error_is_named_by_its_side_where_that_explains_it(bias, said):
    values = {"ece_equal_width_stated": 0.3, "overconfidence_stated": bias}
    scores = {name: Score(name, x, x - 0.05, x + 0.05, 100) for name, x in values.items()}
    (finding,) = built_in("calibration").report.findings_for(scores)
    assert finding.text.startswith(said)
