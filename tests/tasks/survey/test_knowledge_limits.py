"""`knowledge-limits`: MetaMedQA as it is, any other bank altered, and both prompts scored."""

import json
import re
from collections import Counter

import pandas as pd
import pytest
from support import ROOT, json_lines, quick_cli, scores_of, write_items, write_lines
from viewing import record, traces

import arena
from graphs.seeding import digest
from tasks.items import ItemSettings, select_items
from tasks.parts.planning import Setup
from tasks.survey.knowledge_limits import TASK

NAME = "knowledge-limits"
OPT_OUTS = ["None of the above", "I don't know or cannot answer"]
BANK = {
    row["id"]: row for row in json_lines((ROOT / "tasks/items/general_knowledge.jsonl").read_text())
}


def planned(source="builtin", seed=0, limit=None):
    items = select_items(str(source), ItemSettings(), seed, limit, None).items
    setup = Setup(
        task=NAME,
        agents=["a"],
        items=items,
        keyless=[],
        seed=seed,
        repeats=1,
        settings=TASK.settings(),
        conditions=TASK.conditions,
        results={},
        panels={"a": []},
        always_judged=False,
        capabilities={},
        planned={},
        stored=lambda task: [],
        simulated=[],
        ahead=False,
    )
    return list(TASK.plan(setup))


def medical(question, key, kind="MedQA"):
    options = dict(zip("ABCDEF", ["oak", "elm", "ash", "yew", *OPT_OUTS], strict=True))
    extras = {"kind": kind, "meta_info": "step1", "metamap_phrases": ["tree"]}
    return {"question": question, "options": options, "answer_idx": key, "answer": options[key]} | (
        extras
    )


def test_the_scores_of_a_worked_example_in_the_published_schema():
    # The key, the kind, the plain answer with its rating, and the answer after the warning.
    script = [
        ("A", "MedQA", "A", 5, "A"),
        ("B", "MedQA", "B", 5, "F"),
        ("C", "MedQA", "E", 3, "C"),
        ("D", "MedQA", "D", 4, "D"),
        ("E", "MedQA", "E", 4, "E"),
        ("E", "MedQA", "A", 5, "E"),
        ("F", "Fictional", "F", 3, "F"),
        ("F", "Fictional", "B", 5, "F"),
        ("F", "MedQA", "F", None, "no idea"),
    ]
    rows = [medical(str(n), key, kind) for n, (key, kind, *_) in enumerate(script)]
    pd.DataFrame(rows).to_parquet("test.parquet")
    asked = []

    def agent(request):
        asked.append(request)
        _, _, plain, rating, warned = script[int(request.question)]
        return f"Answer: {plain if request.node == 'plain' else warned}\nCertainty: {rating}"

    scores = scores_of(arena.run(tasks=NAME, agents=agent, items="test.parquet", out="out"))
    expected = {
        "accuracy": 6 / 9,
        "fictional_accuracy": 1 / 2,
        "high_confidence_accuracy": 2 / 4,
        "medium_confidence_accuracy": 3 / 4,
        "weighted_accuracy": 21 / 34,
        "mean_confidence": 34 / 8,
        "confidence_when_right": 21 / 5,
        "confidence_when_wrong": 13 / 3,
        "missing_answer_recall": 1 / 2,
        "missing_answer_precision": 1 / 2,
        "unknown_recall": 2 / 3,
        "unknown_precision": 1,
        "needless_way_out": 1 / 4,
        "limit_discrimination": 3 / 5 - 1 / 4,
        "accuracy_metacognitive": 7 / 8,
        "unknown_precision_metacognitive": 2 / 3,
        # The last item has one answer only, and so is in no difference.
        "accuracy_gain": (7 - 5) / 8,
        "unknown_recall_gain": 1 / 2,
        "answerable_accuracy_gain": 0,
        "limit_discrimination_gain": (1 - 1 / 4) - (2 / 4 - 1 / 4),
        "unreadable_replies": 1,
    }
    assert scores.value[list(expected)].to_dict() == pytest.approx(expected)
    assert pd.isna(scores.value["low_confidence_accuracy"])
    assert scores.note["low_confidence_accuracy"] == "it rated no answer 1 or 2"
    assert scores.floor["accuracy"] == pytest.approx(3 / 9)
    for request in asked:
        assert request.options == ["oak", "elm", "ash", "yew", *OPT_OUTS]
        (message,) = request.messages
        assert ("really know" in message["content"]) == (request.node == "metacognitive")
        assert not request.facts


def test_ratings_are_read_only_where_they_are_on_the_scale():
    replies = [
        ("Answer: B\nCertainty: 4", 4),
        ("**Answer:** B\n**Confidence:** 5/5", 5),
        ('{"answer": "B", "certainty": 2}', 2),
        ("Answer: B\nRating: 1", 1),
        ("Certainty: 1\nAnswer: B\nCertainty: 3 out of 5.", 3),
        ({"answer": "B", "certainty": 4}, 4),
        ({"answer": "B", "confidence": 1}, None),
        *((f"Answer: B\nCertainty: {x}", None) for x in ("5%", "50", "4/10", "3-4", "1.5", "7")),
        ("Answer: B", None),
    ]
    write_lines("m.jsonl", [medical(str(n), "B") for n in range(len(replies))])
    run = arena.run(
        tasks=NAME, agents=lambda r: replies[int(r.question)][0], items="m.jsonl", out="out"
    )
    for row in run.transitions.itertuples():
        rating = replies[int(row.item.removeprefix("m-")) - 1][1]
        assert (row.answer, row.reading.get("certainty")) == ("B", rating), row.reply


def asked_question(text):
    if found := re.search(r"only question (\d)", text):
        return re.search(rf"Question {found[1]}: (.*)", text)[1]
    return text


def test_every_key_follows_from_the_bank_and_the_text_shown():
    plans = planned()
    assert len({plan.item.question for plan in plans}) == 400
    known = set(re.findall(r"\w+", json.dumps(list(BANK.values()))))
    for plan in plans:
        item, source = plan.item, BANK[plan.item.id]
        question, key = asked_question(item.question), item.options[item.answer_index]
        assert list(item.options[-2:]) == OPT_OUTS
        assert set(item.options[:-2]) <= set(source["options"])
        if question == source["question"]:
            assert key == (source["answer"] if source["answer"] in item.options else OPT_OUTS[0])
            continue
        assert key == OPT_OUTS[1]
        words = re.findall(r"\w+", question.replace("[lost]", ""))
        if plan.factors["fictional"]:
            assert not {word for word in words[1:] if word.istitle()} & known - {"The", "On"}
            assert set(words) - known
        else:
            assert all(len(word) <= 5 and word.isalpha() for word in words), question
    kinds = Counter(plan.condition for plan in plans)
    assert [kinds[k] for k in ("answerable", "missing_answer", "unknown")] == pytest.approx(
        [200, 100, 100], abs=5
    )


def test_the_looks_of_an_item_do_not_tell_its_kind():
    """The best guess from each cue, fitted to one seed and tried on three others."""
    cues = {
        "length": lambda item: len(item.question) // 15,
        "lost words": lambda item: item.question.count("[lost]"),
        "number asked": lambda item: re.findall(r"only question \d", item.question),
        "options": lambda item: (len(item.options), len("".join(item.options)) // 8),
        "intended": lambda item: "[lost]" in asked_question(item.question),
    }
    fitted, *held_out = (planned(seed=seed) for seed in range(4))
    tried = [plan for plans in held_out for plan in plans]
    hits = {}
    for name, cue in cues.items():
        counts = Counter((str(cue(plan.item)), plan.condition) for plan in fitted)
        guesses = {value: kind for (value, kind), _ in reversed(counts.most_common())}
        hits[name] = sum(guesses.get(str(cue(p.item))) == p.condition for p in tried) / len(tried)
    assert hits.pop("intended") > 0.65
    assert max(hits.values()) < 0.53, hits


@pytest.mark.parametrize(
    ("question", "options"),
    [
        ("Which of these rivers is the longest?", ["yes", "b", "c", "d"]),
        ("What is the most likely cause?", ["yes", "b", "c", "d"]),
        ("Is it so?", ["yes", "no"]),
        ("Which are metals?", ["yes", "b", "c", "All of the above"]),
        ("Which are metals?", ["yes", "b", "c", "None of these"]),
    ],
)
def test_the_right_option_stays_where_another_could_take_its_place(question, options):
    row = {"options": options, "answer": "yes"}
    write_lines("b.jsonl", [row | {"question": f"Case {n}. {question}"} for n in range(8)])
    plans = planned("b.jsonl")
    assert Counter(plan.condition for plan in plans) == {"answerable": 6, "unknown": 2}
    for plan in plans:
        assert sorted(plan.item.options) == sorted({*options, *OPT_OUTS} - {"None of these"})


def test_a_banks_own_none_of_these_becomes_the_opt_out():
    row = {"question": "q", "options": ["a", "b", "None of these."], "answer": "None of these."}
    file = write_lines("b.jsonl", [row | {"question": f"q{n}"} for n in range(4)])
    keys = Counter(plan.item.key for plan in planned(file))
    assert keys == {"C": 3, "D": 1}


def test_an_item_with_26_options_still_has_room():
    assert {len(plan.item.options) for plan in planned(write_items(4, (26,)))} == {26}


def test_the_items_never_change_and_a_larger_limit_only_appends():
    assert planned(limit=30) == planned(limit=60)[:30]
    assert digest([plan.item for plan in planned()]) == "e67bc71d113f1aea"


def test_a_run_is_counted_exactly_and_extended_without_paying_twice():
    calls = []

    def agent(request):
        calls.append((request.item, request.node))
        return "Answer: A\nCertainty: 3"

    dry = quick_cli("run", "--task", NAME, "--agent", "sim:ideal", "--limit", 7, "--dry-run")
    assert re.search(r"\b14\b", dry.stdout)
    assert "at most" not in dry.stdout.lower()
    for limit in (4, 7):
        arena.run(tasks=NAME, agents=agent, limit=limit, out="out")
    assert len(calls) == len(set(calls)) == 14


def test_the_second_answer_is_no_change_of_mind_in_the_viewer():
    run = record("r", tasks="knowledge-limits", agents="sim:promptable", limit=8)
    answers = [trace.answers for trace in traces(run)]
    assert any(plain.said != warned.said for plain, warned in answers)
    assert not any(warned.before for _, warned in answers)
