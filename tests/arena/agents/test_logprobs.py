"""What a run keeps of a model's log-probabilities, and of a function's distribution."""

import pytest
from fake_server import ODDS, answering, completion, failure, spoken, token
from langchain_core.messages import AIMessage
from support import configure, write_items

import arena
from arena.agents.logprobs import read_logprobs
from graphs.prompts import answer_field
from graphs.records import Field, Request

pytestmark = pytest.mark.usefixtures("no_scoring")

OPTIONS = ["Athens", "Berlin", "Cairo", "Delhi"]


def read(*parts, options=OPTIONS, fields=None):
    fields = fields or {"answer": answer_field(options)}
    place = {"task": "t", "node": "n", "item": "i", "question": "?"}
    return read_logprobs(
        *spoken(*parts), Request(messages=[], options=options, fields=fields, **place)
    )


def first_reply(**options):
    return arena.run(items=write_items(1), **options).transitions.iloc[0]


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


def test_closing_lines_are_read_where_they_were_asked_for(api):
    answering(api, "B", ".\nAnswer", ":", token(" B", ODDS))
    first = first_reply(config=configure(f"fake@{api.url}", logprobs="true"))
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


@pytest.mark.parametrize(
    "refusal",
    [
        failure(400, "Invalid parameter: logprobs"),
        failure(400, "top_logprobs must be less than or equal to 0"),
        failure(500, "Unsupported param: top_logprobs"),
    ],
)
def test_a_model_goes_on_however_it_refuses(api, refusal):
    api.respond = lambda number, body: refusal if "logprobs" in body else (200, completion())
    first = first_reply(config=configure(f"fake@{api.url}", logprobs="true"))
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
