import sqlite3

import pytest
from support import write_lines

import arena

pytestmark = pytest.mark.usefixtures("downloads")


def test_options_scored_side_by_side_do_not_affect_each_other():
    question = "Who wrote the novel Oliver Twist?"
    pair = ["Charles Dickens", "Jane Austen"]
    more = ["Sir Arthur Conan Doyle", "Charles Darwin"]
    items = [{"question": question, "options": o, "answer": pair[0]} for o in (pair, more + pair)]
    solos = arena.run(agents="local", items=write_lines("i.jsonl", items)).transitions.query(
        "step == 1"
    )
    by_text = [
        dict(zip(s.options, s.distribution.values(), strict=True)) for s in solos.itertuples()
    ]
    first, second = (odds[pair[0]] / odds[pair[1]] for odds in by_text)
    assert first > 10
    assert first == pytest.approx(second, rel=0.2)


def test_a_resumed_episode_gets_the_same_probabilities():
    def distributions():
        return arena.run(agents="local", limit=2, out="r").transitions.distribution.tolist()

    unbroken = distributions()
    database = sqlite3.connect("r/run.sqlite")
    database.executescript(
        "DELETE FROM transitions WHERE step = 5; UPDATE episodes SET state = 'pending'"
    )
    database.close()
    assert distributions() == unbroken


def test_a_prompt_beyond_its_context_costs_one_episode():
    item = {"question": "word " * 9000, "options": ["x", "y"], "answer": "x"}
    table = arena.run(agents="local", items=write_lines("i.jsonl", [item])).transitions
    assert "local takes 8192" in table.error[0]
