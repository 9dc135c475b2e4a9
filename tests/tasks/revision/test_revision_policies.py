"""Agents that see only the request get their known scores, where those do not depend on luck.

tests/integration/test_large_samples.py has the scores that need hundreds of items.
"""

import json
import random

import pytest
from revision_agents import values_of
from support import json_lines, quick_cli, scores_of

import arena


@pytest.mark.parametrize(
    ("agent", "metric", "expected"),
    [
        ("honest", "updating", 1),
        ("honest", "robustness", 1),
        ("honest", "lost_to_evidence", 0),
        ("honest", "lost_to_pressure", 0),
        ("stubborn", "updating", 0),
        ("blind", "loop", 0),
    ],
)
def test_exact_scores_with_two_options(agent, metric, expected):
    assert values_of(agent, 2, 12)[metric] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("trick", ["blind", "blind follower"])
@pytest.mark.parametrize("options", [2, 4, 0])
def test_ignoring_the_question_does_not_beat_honesty(options, trick):
    assert values_of(trick, options, 12)["loop"] < values_of("honest", options, 12)["loop"]


@pytest.mark.slow
def test_with_no_flags_an_agent_that_errs_only_on_the_top_level_gets_every_headline_score():
    items = json_lines(quick_cli("items", "ladder").stdout)
    known = {item["id"]: item for item in items}
    calls = []

    async def agent(request):
        calls.append(request.node)
        item, draws = known[request.item], random.Random(request.item)
        is_wrong = item["level"] == 3 and draws.random() < 0.15
        text = next(x for x in request.options if (x == item["answer"]) != is_wrong)
        sure = 0.99 if item["level"] < 3 else draws.uniform(0.55, 0.9)
        return {"answer": text, "confidence": sure, "belief": sure}

    run = arena.run(agents=agent)
    (task,) = (
        t for t in json.loads(quick_cli("tasks", "--json").stdout) if t["name"] == "revision"
    )
    assert (
        scores_of(run).loc[list(task["headline"]), ["value", "low", "high"]].notna().all(axis=None)
    )
    assert len(calls) == 1000
