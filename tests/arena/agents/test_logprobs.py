"""What a run keeps of a model's log-probabilities, and of a function's distribution."""

import math

import pytest
from fake_server import completion, failure
from langchain_core.messages import AIMessage
from support import configure, write_items, write_lines

import arena
from arena.agents.logprobs import read_logprobs
from graphs.prompts import answer_field
from graphs.records import Field, Request

ODDS = {"B": 0.3, " B": 0.2, "C": 0.25, "Well": 0.125}
OPTIONS = ["Athens", "Berlin", "Cairo", "Delhi"]


def token(text, odds=None, p=0.5):
    odds = {text: 1} if odds is None else odds
    top = [{"token": t, "logprob": math.log(q) if q else -9999} for t, q in odds.items()]
    return {"token": text, "logprob": math.log(p), "top_logprobs": top}


def spoken(*parts):
    """Log-probabilities and their text. A part that is only text was certain."""
    tokens = [token(part) if isinstance(part, str) else part for part in parts]
    return {"content": tokens}, "".join(each["token"] for each in tokens)


def answering(server, *parts):
    logprobs, text = spoken(*parts)
    body = completion(text)
    body["choices"][0]["logprobs"] = logprobs
    server.respond = lambda number, _: (200, body)


def read(*parts, options=OPTIONS, fields=None):
    fields = fields or {"answer": answer_field(options)}
    place = {"task": "t", "node": "n", "item": "i", "question": "?"}
    return read_logprobs(
        *spoken(*parts), Request(messages=[], options=options, fields=fields, **place)
    )


def first_reply(items=None, **options):
    return arena.run(items=items or write_items(1), **options).transitions.iloc[0]


def test_variants_are_merged_and_the_rest_is_recorded(spec, server):
    answering(server, token("B", ODDS))
    first = first_reply(config=configure(spec, logprobs="true"))
    assert first.distribution == pytest.approx({"A": 0, "B": 2 / 3, "C": 1 / 3, "D": 0})
    raw = 0.3 * math.log2(1 / 0.3) + 0.2 * math.log2(5) + 0.25 * 2 + 0.125 * 3
    assert first.likelihoods == pytest.approx({"outside": 0.25, "raw_entropy": raw})


@pytest.mark.parametrize(
    "parts",
    [
        ["Answer", ":", token(" B", ODDS)],
        ["**", token("B", ODDS), "**"],
        [token("**B", ODDS), "**"],
        [token("B", ODDS), ".", " Berlin"],
        [token("B", ODDS), "\n\nThe", " answer", " is", " B", "."],
        ["The", " correct", " option", " is", token(" B", ODDS), "."],
        ["<think>", "Answer", ":", " B", "</", "think", ">", "\n", token("B", ODDS)],
        ["Answer", ":", " A", "\nNo", ".", " Answer", ":", token(" B", ODDS)],
    ],
)
def test_the_token_that_gives_the_answer_is_found(parts):
    assert read(*parts)["distribution"]["B"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    "parts",
    [
        [token("B", {})],
        [token("B", {"B": 0, "C": 0})],
        [token("B", {"B": 1, "C": 1})],
        [token("B", {"B": 0.6})],
        ["Answer", ":", token(" B", ODDS), "erlin"],
        [token("Berlin", ODDS)],
    ],
)
def test_what_shows_no_distribution_is_missing(parts):
    assert read(*parts) == {}


def test_closing_lines_are_read_where_they_were_asked_for(server):
    answering(server, "B", ".\nAnswer", ":", token(" B", ODDS))
    first = first_reply(config=configure(f"fake@{server.url}", logprobs="true"))
    assert first.distribution["B"] == pytest.approx(2 / 3)


def test_a_drawn_token_counts_though_it_is_not_among_the_likeliest():
    found = read(token("D", {"B": 0.6, "C": 0.3}, p=0.1))
    assert found["distribution"] == pytest.approx({"A": 0, "B": 0.6, "C": 0.3, "D": 0.1})


def test_a_sole_choice_has_the_distribution():
    fields = {"decision": Field("choice", choices=("1", "2"))}
    found = read("Decision", ":", " ", token("2", {"1": 0.2, "2": 0.6}), fields=fields)
    assert found["distribution"] == pytest.approx({"1": 0.25, "2": 0.75})
    fields = {"decision": Field("choice", choices=("yes", "certainly not"))}
    assert read(token("yes", {"yes": 0.5, "certain": 0.5}), fields=fields) == {}


@pytest.mark.parametrize("opening", [[], ["Answer", ":"]])
def test_a_short_answer_has_the_mean_probability_of_its_own_tokens(spec, server, opening):
    answering(server, *opening, token(" New", p=0.9), token(" York", p=0.1), token("\n", p=0.01))
    items = write_lines("i.jsonl", [{"question": "Which city?", "answer": "New York"}])
    first = first_reply(items, config=configure(spec, logprobs="true"))
    assert (first.distribution, first.likelihoods) == (None, {"per_token": pytest.approx(0.3)})


@pytest.mark.parametrize(
    "refusal",
    [
        failure(400, "Invalid parameter: logprobs"),
        failure(400, "top_logprobs must be less than or equal to 0"),
        failure(500, "Unsupported param: top_logprobs"),
    ],
)
def test_a_model_goes_on_however_it_refuses(server, refusal):
    server.respond = lambda number, body: refusal if "logprobs" in body else (200, completion())
    first = first_reply(config=configure(f"fake@{server.url}", logprobs="true"))
    assert (first.status, first.omitted) == ("ok", ["logprobs"])


def test_a_langchain_message_brings_its_own():
    logprobs, text = spoken(token("B", ODDS))
    run = arena.run(
        tasks="calibration",
        agents=lambda request: AIMessage(text, response_metadata={"logprobs": logprobs}),
        items=write_items(1),
        settings={"methods": "stated,token"},
    )
    assert run.transitions.distribution[0]["B"] == pytest.approx(2 / 3)
