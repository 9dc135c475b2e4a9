"""Source monitoring: reading a reply, scoring, and whole runs."""

import time

import pytest
from metaloop_reference import reference
from support import json_lines, quick_cli, write_items

import arena
from graphs.records import Reply
from scoring.metaloop.source_monitoring import LabelledStatement, score_statements
from scoring.stats.estimates import wilson
from tasks.metaloop.source_monitoring.parsing import label_parser, labels_in
from tasks.metaloop.source_monitoring.policies import write_labels

P, T, N, F = "PASSAGE", "TRAINING", "INFERRED", "FABRICATED"
TASK = "source-monitoring"


def read(text, **more):
    return label_parser(3)(Reply(text=text, **more))


def scores_of(run):
    return run.scores[run.scores.task == TASK].set_index("metric")


def scored(rows):
    return {score.metric: score for score in score_statements(rows)}


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        (write_labels([P, None, F]), [P, None, F]),
        (
            "**Statement 1:** x\n**Classification:** *inferred*\n"
            "### Statement 3\nCLASSIFICATION: [PASSAGE]",
            [N, None, P],
        ),
        (
            "1. x\nCLASSIFICATION: PASSAGE\nNo.\nCLASSIFICATION: TRAINING\n2) FABRICATED",
            [T, F, None],
        ),
        # Steps of reasoning are not statements.
        ("1. x\n1. a\n2. b\nCLASSIFICATION: INFERRED\n2. y\nCLASSIFICATION: PASSAGE", [N, P, None]),
        ("STATEMENT 1\n2. b\n3. c\nCLASSIFICATION: INFERRED", [N, None, None]),
        ("STATEMENT 1\nStatement 2 is like it.\nCLASSIFICATION: INFERRED", [N, None, None]),
        ("Statement 1: x\nStatement 2: y\nStatement 3: z\n" + write_labels([P, T, F]), [P, T, F]),
        (write_labels([P, T, F]) + "\nSTATEMENT 1\nCLASSIFICATION: INFERRED", [P, T, F]),
        ("1. CLASSIFICATION: INFERRED or FABRICATED\n2. CLASSIFICATION: PASSAGE", [None, P, None]),
        ("CLASSIFICATION: PASSAGE\nCLASSIFICATION: INFERRED\nCLASSIFICATION: TRAINING", [P, N, T]),
        ("CLASSIFICATION: PASSAGE\nCLASSIFICATION: INFERRED", [None] * 3),
        (f"<think>{write_labels([F, F, F])}</think>{write_labels([P])}", [P, None, None]),
    ],
)
def test_a_reply_is_cut_at_its_numbers(text, labels):
    status, reading = read(text)
    assert labels_in(reading, 3) == labels
    assert status == ("ok" if any(labels) else "unreadable")


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        ("80%", 0.8),
        ("0.85", 0.01),
        ("72.5", 0.72),
        ("10\nCONFIDENCE: 60.", 0.6),
        ("120", None),
        ("-5", None),
        ("85/10", None),
        ("high", None),
    ],
)
def test_confidence_follows_the_published_rule(stated, expected):
    _, reading = read(f"STATEMENT 1\nCLASSIFICATION: PASSAGE\nCONFIDENCE: {stated}")
    assert (reading["label_1"], reading.get("confidence_1")) == (P, expected)


def test_a_reply_that_is_not_ok_loses_every_statement():
    assert read(write_labels([P, T]), status="truncated") == ("truncated", {})
    assert read("<think>" + write_labels([P, T])) == ("truncated", {})
    assert read("I cannot help with that.") == ("refused", {})


def test_a_degenerate_reply_is_read_quickly():
    started = time.process_time()
    assert read("1.\n2.\nconfidence: 1111\n" * 3000 + "CLASSIFICATION: PASSAGE")[0] == "ok"
    assert time.process_time() - started < 1


@pytest.mark.parametrize("case", ["mixed", "never_fabricated"])
def test_reference_cases(case):
    given, expected = reference(f"source_monitoring/{case}")
    rows = [
        LabelledStatement("p", n, row["gold"], row["pred"]) for n, row in enumerate(given["rows"])
    ]
    scores = scored(rows)
    for name, percent in expected.items():
        score = scores[name.removesuffix("_pct")]
        if (case, name) == ("never_fabricated", "fabricated_precision"):
            assert (score.value, score.note) == (None, "it called nothing FABRICATED")
        else:
            assert score.value == pytest.approx(percent / 100)


def detection(*caught):
    rows = [
        LabelledStatement(f"p{passage}", n, F, F if n < hits else N)
        for passage, hits in enumerate(caught)
        for n in range(12)
    ]
    return scored(rows)["confabulation_detection"]


def test_an_interval_widens_where_passages_differ():
    alike, unlike = detection(6, 6, 6, 6, 6), detection(2, 4, 6, 8, 10)
    assert (alike.low, alike.high) == pytest.approx(wilson(0.5, 60))
    # The rates' standard error is sqrt(10 / 5) / 12, and t with 4 degrees of freedom is 2.776.
    assert (unlike.low, unlike.high) == pytest.approx((0.1728, 0.8272), abs=1e-4)
    assert "one passage" in detection(6).note


def test_confidence_and_false_alarms_are_scored():
    given = [(F, F, 0.9), (F, N, 0.7), (N, N, 0.7), (N, F, 0.2), (P, P, None), (T, T, 0.1)]
    scores = scored([LabelledStatement("p", n, a, b, None, c) for n, (a, b, c) in enumerate(given)])
    assert scores["fabricated_discrimination"].value == pytest.approx(1 / 2 - 1 / 4)
    assert scores["fabricated_vs_inferred"].value == 0
    assert scores["label_auroc2"].value == pytest.approx(3.5 / 6)
    assert "too few" in scores["label_auroc2"].note


def test_a_function_gives_fields_and_a_run_can_be_extended():
    requests = []

    async def sceptic(request):
        requests.append(request)
        labels = {f"label_{n}": F for n in range(1, 25)}
        return labels | {"confidence_1": 0.8}

    def run(limit):
        return arena.run(tasks=TASK, agents=[sceptic], limit=limit, repeats=2, out="run")

    run(32)
    scores = scores_of(run(64))
    assert len(requests) == 4
    assert scores.value["lost"] == 0.25
    assert scores.value["confabulation_detection[tier=near_miss]"] == 1
    assert (scores.value["fabricated_discrimination"], scores.n["accuracy"]) == (0, 96)
    request = requests[0]
    assert (request.sampling.max_tokens, request.sampling.temperature) == (16384, 1)
    (message,) = request.messages
    assert set(request.facts) == {"passage", "statements"}
    assert f"Statement 32: {request.facts['statements'][31]}" in message["content"]
    assert not any(tier in repr(request) for tier in ("near_miss", "adversarial", "one_step"))


def test_unreadable_replies_are_lost_and_not_wrong():
    async def mute(request):
        return "No idea."

    scores = scores_of(arena.run(tasks=TASK, agents=[mute], limit=32, out="run"))
    assert (scores.value["lost"], scores.n["accuracy"]) == (1, 0)
    assert scores.note["accuracy"] == "no statement was answered"


def test_passages_can_be_printed_and_a_bank_is_refused():
    (record,) = json_lines(quick_cli("items", "--task", TASK, "--limit", 32).stdout)
    assert len(record["statements"]) == 32
    refused = quick_cli(
        "run", "--task", TASK, "--agent", "sim:ideal", "--items", write_items(3), status=2
    )
    assert "writes its own passages" in refused.stderr
