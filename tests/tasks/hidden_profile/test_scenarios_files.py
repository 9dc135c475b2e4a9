"""Users' own scenarios."""

import json
import random
from pathlib import Path

import pytest

from tasks.errors import InputError
from tasks.hidden_profile.scenarios import (
    SCENARIOS,
    deal,
    decoy,
    facts_of,
    is_control,
    solve,
    why_not,
)

EXAMPLES = str(Path(__file__).parents[3] / "examples" / "scenarios.jsonl")
PLAIN = {
    "id": "trip",
    "situation": "Which way?",
    "options": ["North", "South"],
    "answer": "South",
    "shared": ["North is shorter."],
    "private": ["The pass is shut.", "North crosses the pass."],
}


def weighed(option, weight, text=None):
    return {"text": text or f"{option} gains {weight}.", "option": option, "weight": weight}


WEIGHED = PLAIN | {
    "shared": [weighed("North", 3)],
    "private": [weighed("South", 2, text) for text in ("Flat.", "Dry.", "Quiet.")],
}


@pytest.fixture
def read(tmp_path):
    def read(*records):
        path = tmp_path / "own.jsonl"
        path.write_text("\n".join(map(json.dumps, records)))
        return SCENARIOS.select(str(path), 0, None).items

    return read


def text_of(item, letter):
    return item.options["ABCD".index(letter)]


def contents(item):
    facts = sorted(facts_of(item), key=lambda fact: fact.id)
    wrong = decoy(item) and text_of(item, decoy(item))
    return item.id, item.question, text_of(item, item.key), wrong, is_control(item), facts


@pytest.mark.parametrize("source", [None, EXAMPLES])
def test_printed_scenarios_read_back(read, source):
    items = SCENARIOS.select(source, 3, 8).items
    again = read(*map(SCENARIOS.as_record, items))
    assert sorted(map(contents, again)) == sorted(map(contents, items))


@pytest.mark.parametrize("seed", range(4))
def test_the_examples_whatever_the_order_of_options(seed):
    assert SCENARIOS.recognises(EXAMPLES)
    host, dinner = sorted(SCENARIOS.select(EXAMPLES, seed, None).items, key=lambda item: item.id)
    assert text_of(dinner, decoy(dinner)) == "Casa Lupa"
    assert solve(dinner, []) is None
    assert text_of(host, decoy(host)) == "Boxwell"
    order = solve(host, [fact.id for fact in facts_of(host)])
    assert [text_of(host, each) for (each,) in order] == ["Keepsafe", "Vaultly", "Boxwell"]
    assert why_not(host, 4) is why_not(dinner, 4) is None


def test_members_keep_their_own_facts(read):
    (item,) = read(PLAIN | {"private": [["One.", "Two."], ["Three."], ["Four."]]})
    hands = deal(item, 4, random.Random(0))
    held = sorted(sorted(fact.text for fact in hand if not fact.is_shared) for hand in hands)
    assert held == [[], ["Four."], ["One.", "Two."], ["Three."]]
    assert "at least 3 members, not 2" in why_not(item, 2)


def test_a_deal_in_which_a_member_would_know_is_refused(read):
    (item,) = read(WEIGHED)
    assert why_not(item, 3) is None
    assert "'trip' cannot be dealt to 2 members" in why_not(item, 2)


def test_the_layout_of_hiddenbench(tmp_path):
    record = {
        "id": 7,
        "name": "trip",
        "description": "Which way?",
        "shared_information": PLAIN["shared"],
        "hidden_information": PLAIN["private"],
        "possible_answers": PLAIN["options"],
        "correct_answer": "South",
    }
    path = tmp_path / "benchmark.json"
    path.write_text(json.dumps([record], indent=2))
    assert SCENARIOS.recognises(str(path))
    (item,) = SCENARIOS.select(str(path), 0, None).items
    assert (item.id, text_of(item, item.key), item.columns) == ("7", "South", {"name": "trip"})
    assert [fact.is_shared for fact in facts_of(item)] == [True, False, False]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (PLAIN | {"situation": None}, "the key 'situation' is missing"),
        (PLAIN | {"options": ["South"]}, "options is .* at least 2 items"),
        (PLAIN | {"options": ["South", "South"]}, "the option 'South' appears twice"),
        (PLAIN | {"answer": "West"}, "answer is 'West'. Give the letter or text of: 'North'"),
        (PLAIN | {"decoy": "b"}, "the decoy must be a wrong option"),
        (PLAIN | {"private": []}, "private must be a list of facts"),
        (PLAIN | {"private": ["One.", " "]}, "private fact 2: text is"),
        (PLAIN | {"private": [["One."], [{"txt": "?"}]]}, "member 2, fact 1: the key 'text' is"),
        (PLAIN | {"private": PLAIN["shared"]}, "the fact 'North is shorter.' appears twice"),
        (PLAIN | {"private": list(map(str, range(200)))}, "201 facts, and the most is 200"),
        (PLAIN | {"private": [{"text": "?", "weight": 1}]}, "Give the option that its weight"),
        (PLAIN | {"private": [{"text": "?", "needs": "x"}]}, "refers to 'x', the id of no other"),
        (WEIGHED | {"answer": "North"}, "together favour 'South', not the answer alone"),
        (WEIGHED | {"shared": []}, "shared facts favour 'North', 'South'. They must favour a"),
        (WEIGHED | {"control": True}, "In a control they must favour the answer alone"),
    ],
)
def test_bad_input_names_the_scenario_and_the_cause(read, record, message):
    with pytest.raises(InputError, match=rf"own.jsonl, line 1 \(scenario 'trip'\): .*{message}"):
        read(record)
