import sqlite3

import pytest
from scipy.special import softmax
from support import replies_of, write_lines

import arena
from arena.agents.local import LocalAgent
from arena.agents.local.model import VERSION, LanguageModel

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


def test_forks_read_only_their_own_turn_and_score_as_a_fresh_reading_does(monkeypatch):
    passes, run_pass = [], LanguageModel._run
    monkeypatch.setattr(
        LanguageModel, "_run", lambda *given: passes.append(given) or run_pass(*given)
    )
    calls = replies_of(arena.run(agents="local", items="builtin", limit=3))
    assert len(passes) == len(calls) > 12

    monkeypatch.setattr(LanguageModel, "_run", run_pass)
    model, _, _, endings = passes[-1]
    *earlier, opened = (f"{m['role']}\n{m['content']}" for m in calls.iloc[-1].messages)
    start, end = model.control_token("<|im_start|>"), model.control_token("<|im_end|>")
    whole = [t for each in earlier for t in (start, *model.encode(each), end, *model.encode("\n"))]
    fresh = model.log_likelihoods_after((*whole, start), model.encode(opened), endings)
    assert list(calls.iloc[-1].distribution.values()) == pytest.approx(softmax(fresh), abs=0.05)


def test_only_a_first_answer_is_scored_as_a_sentence():
    capital = {"question": "What is the capital of Italy?", "options": ["Rome", "Milan"]}
    items = write_lines("i.jsonl", [capital | {"answer": "Rome"}])
    calls = replies_of(arena.run(agents="local", items=items))
    first, last = (
        [m["content"] for m in calls.iloc[n].messages if m["role"] == "assistant"] for n in (0, -1)
    )
    assert first == ["The answer is"]
    assert last == ["Answer: Rome", "Answer: Rome", "Answer:"]


def test_a_run_that_resumes_under_another_view_stops(monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(LocalAgent, "version", VERSION)
        arena.run(agents="local", limit=1, out="r", settings={"peers": False})
    with pytest.raises(arena.InputError, match="local: its code, model or endpoint changed"):
        arena.run(agents="local", limit=1, out="r", settings={"peers": False})


def test_a_prompt_beyond_its_context_costs_one_episode():
    item = {"question": "word " * 9000, "options": ["x", "y"], "answer": "x"}
    table = arena.run(agents="local", items=write_lines("i.jsonl", [item])).transitions
    assert "local takes 8192" in table.error[0]
