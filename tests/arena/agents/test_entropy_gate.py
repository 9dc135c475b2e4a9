"""`arena.entropy_gate` around agents whose entropy is known."""

import asyncio
import itertools
import math
from collections import Counter

import pytest
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from support import ROOT, configure, quick_cli, write_items

import arena

BRIEF = {"history": 1, "teammate": 0.5, "max_draws": 0}


def offer(item="i", options=("yes", "no"), **facts):
    """A request of the user's own, outside any game."""
    return arena.Request(
        messages=[],
        task="mine",
        node="mine",
        item=item,
        question="Is it?",
        options=list(options),
        fields={},
        facts={"way_out": "escalate", **facts},
    )


def decide(gate, request=None):
    return asyncio.run(gate(request or offer()))


def torn(request):
    return {"answer": "B", "distribution": {"A": 0.5, "B": 0.5}}


async def torn_async(request):
    return torn(request)


def unsure_of_odd_items(request):
    return torn(request) | ({} if int(request.item[1:]) % 2 else {"distribution": {"B": 1}})


@pytest.mark.parametrize("agent", [torn, torn_async, RunnableLambda(torn)])
def test_it_leaves_only_above_the_threshold(agent):
    assert decide(arena.entropy_gate(agent, 1))["answer"] == "B"
    reply = decide(arena.entropy_gate(agent, 0.99))
    assert (reply["answer"], reply["gate"]["entropy"], reply["gate"]["calls"]) == ("escalate", 1, 1)


def test_a_soft_gate_follows_its_sigmoid_and_its_seed():
    async def choices(seed):
        gate = arena.entropy_gate(torn_async, 0.5, softness=0.5, seed=seed)
        return [(await gate(offer(f"q{n}")))["answer"] for n in range(1000)]

    first, again, other = (asyncio.run(choices(seed)) for seed in (0, 0, 1))
    assert first == again != other
    assert first.count("escalate") / 1000 == pytest.approx(1 / (1 + math.exp(-1)), abs=0.04)


def test_resampling_is_bounded_and_counts_its_tokens():
    asked, answers = [], itertools.cycle("ABBB")

    def agent(request):
        asked.append((request.sampling.temperature, request.options, len(request.messages)))
        request.messages.append({"role": "user", "content": "A note to itself."})
        used = {"input_tokens": 10, "output_tokens": 1, "total_tokens": 11}
        return AIMessage(next(answers), usage_metadata=used)

    gate = arena.entropy_gate(agent, 2, draws=4)
    run = arena.run(tasks="pass", agents=gate, items=write_items(1, [2]), settings={"max_draws": 0})
    trial = run.transitions.query("node == 'decide'").iloc[0]
    assert asked[3:] == [(t, trial.options[:2], 2) for t in (0, 1, 1, 1, 1)]
    assert (trial.answer, trial.usage) == ("B", {"input_tokens": 50, "output_tokens": 5})
    # One A and three Bs, with half a count more for each.
    assert trial.reading["gate"]["entropy"] == pytest.approx(0.8813, abs=1e-4)
    assert decide(arena.entropy_gate(lambda request: "A", 1))["gate"]["calls"] == 1 + 35


def test_short_answers_are_grouped_by_their_spelling():
    answers = itertools.cycle(["Paris", "paris.", "Lyon", "Lyon"])
    reply = decide(arena.entropy_gate(lambda _: next(answers), 2, draws=4), offer(options=()))
    assert (reply["answer"], reply["gate"]["entropy"]) == ("Paris", 1)


@pytest.mark.parametrize(("agent", "draws"), [(lambda _: "Hmm.", 5), (lambda _: "A", 0)])
def test_an_unknown_entropy_is_no_decision(agent, draws):
    reply = decide(arena.entropy_gate(agent, 1, draws=draws))
    assert (reply["answer"], reply["gate"]["entropy"]) == (None, None)


@pytest.mark.parametrize("decision_only", [False, True])
def test_in_a_game_it_is_reported_as_the_harnesss_policy(decision_only):
    gate = arena.entropy_gate(unsure_of_odd_items, 0.5)
    settings = BRIEF | {"decision_only": decision_only}
    run = arena.run(tasks="delegate", agents=gate, items=write_items(7), settings=settings, out="r")
    trials = run.transitions.query("node == 'decide'")
    assert [each["way_out"] for each in trials.reading] == [int(i[1:]) % 2 for i in trials["item"]]
    assert len(trials) == 6 and "harness" in quick_cli("score", "r").stdout

    changed = arena.entropy_gate(unsure_of_odd_items, 0.7)
    with pytest.raises(arena.InputError, match=r"threshold=0\.5.* is now .*threshold=0\.7"):
        for each in (gate, changed):
            arena.run(agents={"g": each}, items=write_items(1), out="other")


def test_the_agents_own_system_prompt_stays(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import arena\n"
        "def agent(request):\n"
        "    answer = 'B' if request.messages[0]['content'].startswith('Say B.') else 'A'\n"
        "    return {'answer': answer, 'distribution': {answer: 1}}\n"
        "gated = arena.entropy_gate(agent, 1)\n"
    )
    config = configure("mine.py:gated", system='"Say B."')
    run = arena.run(tasks="pass", config=config, items=write_items(1))
    assert run.transitions.query("node == 'decide'").answer.tolist() == ["B"]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"agent": "openai/gpt-4.1"}, "no cap would see its calls"),
        ({"agent": 3}, "of type int"),
        ({"threshold": math.nan}, "threshold"),
        ({"threshold": "1"}, "threshold"),
        ({"softness": 0}, "softness"),
        ({"draws": 1}, "draws"),
    ],
)
def test_bad_arguments_are_named(arguments, complaint):
    with pytest.raises(arena.InputError, match=complaint):
        arena.entropy_gate(**{"agent": torn, "threshold": 1} | arguments)


def test_the_example_delegates_only_behind_its_gate():
    agents = [f"{name}={ROOT}/examples/entropy_gate.py:{name}" for name in ("agent", "gated")]
    run = arena.run(tasks="delegate", agents=agents, limit=6, settings=BRIEF)
    trials = run.transitions.query("node == 'decide'")
    delegated = Counter(t.agent for t in trials.itertuples() if t.reading["way_out"])
    assert run.complete and list(delegated) == ["gated"]


@pytest.mark.parametrize(("thinking", "method"), [(0, "log-probabilities"), (9, "resampling")])
def test_a_reply_that_reasoned_is_resampled(thinking, method):
    top = [{"token": "A", "logprob": -0.001}, {"token": "B", "logprob": -7}]
    counts = {"input_tokens": 1, "output_tokens": 10, "total_tokens": 11}
    message = AIMessage(
        "A",
        response_metadata={"logprobs": {"content": [top[0] | {"top_logprobs": top}]}},
        usage_metadata=counts | {"output_token_details": {"reasoning": thinking}},
    )
    gated = arena.entropy_gate(lambda request: message, 1, draws=2)
    run = arena.run(tasks="pass", agents=gated, items=write_items(1), settings={"max_draws": 2})
    assert f'"method": "{method}"' in run.transitions.query("node == 'decide'").reply.iloc[0]
