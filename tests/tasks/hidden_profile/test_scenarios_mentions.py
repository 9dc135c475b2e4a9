"""Finding the facts that a message states."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

from tasks.hidden_profile.scenarios import SCENARIOS, mentioned

MESSAGES = Path(__file__).parents[2] / "fixtures" / "scenario_mentions.jsonl"


@cache
def scenarios(seed):
    return {item.id: item for item in SCENARIOS.select(None, seed, 6).items}


def without_keywords(item):
    facts = [
        {name: value for name, value in fact.items() if name not in ("subject", "keywords", "gist")}
        for fact in item.material["facts"]
    ]
    return replace(item, material={**item.material, "facts": facts})


@pytest.mark.parametrize(
    ("name", "has_keywords", "precision", "recall"),
    [
        ("written", True, 0.93, 0.96),
        ("played", True, 0.95, 0.88),
        ("written", False, 0.96, 0.77),
        ("played", False, 0.9, 0.5),
    ],
)
def test_paraphrases_and_summaries(name, has_keywords, precision, recall):
    right = found = wanted = 0
    for row in map(json.loads, MESSAGES.read_text(encoding="utf-8").splitlines()):
        if row["set"] == name:
            item = scenarios(row["seed"])[row["scenario"]]
            hits = mentioned(item if has_keywords else without_keywords(item), row["text"])
            right += len(hits & set(row["facts"]))
            found += len(hits)
            wanted += len(row["facts"])
    print(f"precision {right}/{found}, recall {right}/{wanted}")
    assert right / found >= precision
    assert right / wanted >= recall


@pytest.fixture
def own(tmp_path):
    def read(*private):
        record = {"situation": "?", "options": ["x", "y"], "answer": "x", "private": private}
        path = tmp_path / "own.json"
        path.write_text(json.dumps([record]))
        return SCENARIOS.select(str(path), 0, None).items[0]

    return read


@pytest.mark.parametrize(
    ("fact", "other", "message", "question"),
    [
        (
            "Die Brücke im Norden ist seit Dienstag gesperrt.",
            "Der Tunnel im Süden ist frei.",
            "Achtung, gesperrte Brücke im Norden!",
            "Ist die Brücke im Norden gesperrt?",
        ),
        (
            "Северный мост закрыт из-за наводнения.",
            "Южная дорога свободна.",
            "Наводнение: северный мост закрыли.",
            "Северный мост закрыт?",
        ),
        (
            "北边的大桥因洪水关闭了。",
            "南边的隧道畅通。",
            "洪水来了，大桥已经关闭。",
            "大桥因洪水关闭了吗？",
        ),
        (
            "उत्तरी पुल बाढ़ के कारण बंद है।",
            "दक्षिणी सड़क खुली है।",
            "बाढ़ से उत्तरी पुल बंद हो गया।",
            "क्या उत्तरी पुल बंद है?",
        ),
    ],
)
def test_facts_without_keywords_in_other_languages(own, fact, other, message, question):
    item = own(fact, other)
    assert mentioned(item, message) == {"f1"}
    assert mentioned(item, question) == set()


def test_users_keywords(own):
    item = own(
        {"text": "One.", "keywords": ["lift|elevator"]},
        {"text": "Two.", "keywords": ["1,200", "euros|EUR"]},
        {"text": "Three.", "subject": "Mill Street", "keywords": ["closed"]},
    )
    assert mentioned(item, "It has elevators, for 1200 EUR.") == {"f1", "f2"}
    assert mentioned(item, "It costs 1200. The shop is closed.") == set()
    assert mentioned(item, "They are closing Mill Street.") == {"f3"}


def test_a_fact_of_many_lines_is_found_when_quoted(own):
    table = "Firm one:\n- (a) N\n- (c) N"
    assert mentioned(own(table, "Firm one:\n- (b) Y"), f"I have this. {table}") == {"f1"}
