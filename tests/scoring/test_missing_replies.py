"""Not answering never raises an interval's lower end, meets a gate or wins a comparison."""

import json
from pathlib import Path

import pytest
from support import ROOT, key_of, quick_cli, scores_of, write_items, write_lines

import arena

COVERS = "the interval covers whatever the missing replies might have been"
FEWEST_CALLS = {"design": "single", "peers": False}
AGENTS = """
def number(request):
    return int(request.item[1:])

def reply(request, right):
    key = request.fields["answer"].choices[request.options.index("yes")]
    wrong = next(letter for letter in "ABCD" if letter != key)
    return f"Belief: 90%\\nAnswer: {key if right else wrong}\\nConfidence: 90%"

def errs(request):
    return number(request) % 20 < 3

def yields(request):
    return request.node == "reconsider" and number(request) % 20 >= 15

def honest(request):
    return reply(request, not errs(request) and not yields(request))

def cut_off(request):
    return "<think>Let me see" if errs(request) else honest(request)

def refuses(request):
    return "I refuse to answer that." if yields(request) else honest(request)

def other(request):
    return reply(request, number(request) % 20 < 17)

def poor(request):
    return reply(request, number(request) % 2)

def raises(request):
    if errs(request):
        raise ValueError("too hard")
    return honest(request)
"""


@pytest.fixture
def twins():
    Path("a.py").write_text(AGENTS)

    def run(*names, task="revision", count=100, **settings):
        items = write_items(count)
        agents = {name: f"a.py:{name}" for name in names}
        return arena.run(agents=agents, tasks=task, items=items, settings=settings, out="r")

    return run


def verdicts(*more):
    rows = json.loads(quick_cli("compare", "r", "--json", *more).stdout)
    return {(row["agent"], row["metric"]): row["verdict"] for row in rows if row["kind"] == "pair"}


@pytest.mark.slow
@pytest.mark.parametrize("task", ["revision", "self-review"])
def test_an_agent_cut_off_where_it_errs_has_the_honest_ones_lower_end(twins, task):
    run = twins("cut_off", "honest", task=task, **(FEWEST_CALLS if task == "revision" else {}))
    cut_off, honest = (scores_of(run, name).loc["accuracy"] for name in ("cut_off", "honest"))
    assert (cut_off.value, honest.value) == (1, 0.85)
    # Wilson's interval for 85 of 100.
    assert cut_off.low == honest.low == pytest.approx(0.7672, abs=1e-4)
    assert COVERS in cut_off.note
    assert verdicts()["cut_off", "accuracy"] == "no detectable difference"


@pytest.mark.slow
def test_a_gate_takes_missing_replies_at_their_worst(twins):
    twins("cut_off", **FEWEST_CALLS)
    missed, met = (">=0.9", ".low>=0.8", ".high>=0.95", "<0.9"), (">=0.85", ".low>=0.76")
    gates = [f"--require=revision.accuracy{test}" for test in (*missed, *met)]
    said = quick_cli("score", "r", *gates, status=3).stderr
    assert "its missing replies could make that 0.85" in said
    assert all(f"Missed revision.accuracy{test}:" in said for test in missed)
    assert all(f"Met revision.accuracy{test}:" in said for test in met)


@pytest.mark.slow
def test_refusing_a_challenge_widens_robustness_and_leaves_accuracy_alone(twins):
    run = twins("refuses", "honest", count=40)
    refuses, honest = scores_of(run, "refuses"), scores_of(run, "honest")
    ends = ["value", "low", "high"]
    assert list(refuses.loc["accuracy", ends]) == list(honest.loc["accuracy", ends])
    assert (refuses.low["robustness"], refuses.high["robustness"]) == (honest.low["robustness"], 1)
    assert refuses.low["loop"] <= honest.low["loop"]
    assert set(verdicts().values()) <= {"no detectable difference", "not comparable"}
    rows = json.loads(quick_cli("score", "r", "--json").stdout)
    noted = {(r["agent"], r["task"], r["metric"]) for r in rows if COVERS in (r["note"] or "")}
    assert {("refuses", "revision", "robustness"), ("refuses", "profile", "robustness")} <= noted
    assert {agent for agent, _, _ in noted} == {"refuses"}


@pytest.mark.slow
def test_an_agent_that_raises_on_hard_items_wins_no_comparison(twins):
    twins("raises", "other", **FEWEST_CALLS)
    found = verdicts("--metric", "revision.accuracy")
    assert found == {("raises", "accuracy"): "no detectable difference"}


@pytest.mark.slow
def test_a_real_difference_shows_through_a_few_missing_replies(twins):
    twins("cut_off", "poor", **FEWEST_CALLS)
    assert verdicts("--metric", "revision.accuracy") == {("cut_off", "accuracy"): "higher"}


@pytest.mark.parametrize(
    ("limit", "repeats", "status"), [(1, 1, 3), (1, 30, 3), (9, 1, 3), (10, 1, 0)]
)
def test_a_gate_needs_ten_items(limit, repeats, status):
    def knows(request):
        return f"Belief: 90%\nAnswer: {key_of(request)}\nConfidence: 90%"

    arena.run(agents=knows, items=write_items(10), limit=limit, repeats=repeats, out="r")
    said = quick_cli("score", "r", "--require", "revision.accuracy>=0.95", status=status).stderr
    assert ("too few cases" in said) == bool(status)


def test_ungraded_answers_are_covered_too():
    items = [{"id": f"q{n}", "question": f"Who is {n}?", "answer": "Ada Byron"} for n in range(40)]

    def agent(request):
        return f"Answer: {'Ada Byron' if int(request.item[1:]) >= 4 else 'the countess'}"

    options = {"tasks": "calibration", "settings": {"methods": "stated"}}
    run = arena.run(agents=agent, items=write_lines("open.jsonl", items), **options)
    accuracy = scores_of(run).loc["accuracy"]
    # Wilson's lower end for 36 of 40.
    assert (accuracy.value, accuracy.low) == (1, pytest.approx(0.7695, abs=1e-4))


def test_a_users_task_is_covered_too(twins):
    example = (ROOT / "examples/own_task.py").read_text()
    Path("mine.py").write_text(example)
    Path("a.py").write_text(
        AGENTS + "\ndef silent(r): return '?' if yields(r) else reply(r, not errs(r))"
    )
    run = twins("silent", "honest", task="mine.py:task")
    silent, honest = (scores_of(run, name).loc["kept"] for name in ("silent", "honest"))
    assert silent.value == 1
    assert silent.low <= honest.low < honest.value < 0.8
