import asyncio
import enum
import json
import sys
import threading
import time
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt
from pydantic import BaseModel
from support import (
    ROOT,
    SINGLE,
    branch_of,
    json_lines,
    quick_cli,
    scores_of,
    steady,
    write_items,
)

import arena

pytestmark = pytest.mark.usefixtures("no_scoring")

TEXT = "Answer: B\nConfidence: 70"


def one_node(state, node, **options):
    return StateGraph(state).add_node("only", node).add_edge(START, "only").compile(**options)


class Fields(TypedDict):
    messages: list
    question: str
    answer: str
    confidence: float


class Structured(BaseModel):
    answer: str = "B"
    confidence: float = 0.7


class Whole(BaseModel):
    request: Any = None
    reply: str | None = None


class AsyncCallable:
    async def __call__(self, request):
        return TEXT


async def coroutine(request):
    return TEXT


def typed(request: arena.Request):
    return TEXT if request.options else ""


def chat_node(state):
    roles = [message.type for message in state["messages"]]
    assert roles == ["human", "ai"] * (len(roles) // 2) + ["human"]
    return {"messages": [("ai", TEXT)]}


class Rated(MessagesState):
    confidence: float


class SyncOnlySaver(InMemorySaver):
    async def aget_tuple(self, config):
        raise NotImplementedError


Letter = enum.Enum("Letter", {"SECOND": "B"})
MODEL = FakeListChatModel(responses=[TEXT])
SHAPES = {
    "text": lambda request: TEXT,
    "dict": lambda request: {"answer": "b", "confidence": np.float64(0.7)},
    "option text": lambda request: {"answer": request.options[1], "confidence": 0.7},
    "pydantic": lambda request: Structured(),
    "enum": lambda request: {"answer": Letter.SECOND, "confidence": 0.7},
    "chat message": lambda request: {"role": "assistant", "content": TEXT},
    "final state": lambda request: {"messages": [*request.messages, ("ai", TEXT)]},
    "rated graph": one_node(Rated, lambda s: chat_node(s) | {"confidence": 0.1}),
    "whole reply as answer": one_node(Fields, lambda s: {"answer": TEXT}),
    "sync checkpointer": one_node(MessagesState, chat_node, checkpointer=SyncOnlySaver()),
    "coroutine": coroutine,
    "async callable": AsyncCallable(),
    "chat model": MODEL,
    "chain": ChatPromptTemplate([("placeholder", "{messages}")]) | MODEL | StrOutputParser(),
    "template": ChatPromptTemplate(
        [("system", "{question} {options}"), ("placeholder", "{messages}")]
    )
    | MODEL,
    "lambda on messages": RunnableLambda(lambda messages: messages[-1]["content"] and TEXT),
    "lambda on request": RunnableLambda(typed),
    "message graph": one_node(MessagesState, chat_node, checkpointer=InMemorySaver()),
    "field graph": one_node(Fields, lambda s: s["question"] and vars(Structured())),
    "request graph": one_node(Whole, lambda s: {"reply": typed(s.request)}),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_agent_is_understood(shape):
    run = arena.run(agents=SHAPES[shape], items=write_items(2))
    replies = run.transitions.query("role == 'subject'")
    assert list(zip(replies.answer, replies.confidence, strict=True)) == [("B", 0.7)] * 10


@pytest.mark.parametrize("confidence", [70, -0.1, True, "0.7", float("nan"), None])
def test_a_dict_with_a_bad_probability_keeps_its_answer(confidence):
    run = arena.run(
        agents=lambda request: {"answer": "B", "confidence": confidence}, items=write_items(1)
    )
    assert run.transitions.reading[0] == {"answer": "B"}


def test_an_agent_cannot_disturb_the_conversation():
    def meddler(request):
        request.messages[0]["content"] = "changed"
        request.options.reverse()
        request.facts.clear()
        return steady(request)

    def seen(agent):
        table = arena.run(agents={"a": agent}, limit=3).transitions
        return table[["messages", "options", "facts", "correct"]]

    assert seen(meddler).equals(seen(steady))


def test_hidden_reasoning_is_recorded_but_not_carried_forward():
    table = arena.run(
        agents=lambda request: f"<think>hm</think>{TEXT}", items=write_items(1)
    ).transitions
    assert table.reply[0].startswith("<think>")
    later = table.query("role == 'subject' and node != 'solo'").messages
    assert {(each[1]["role"], each[1]["content"]) for each in later} == {("assistant", TEXT)}


def raises(request):
    raise KeyError("no such thing")


def exits(request):
    sys.exit(3)


def returns_nothing(request):
    return None


def sleeps(request):
    time.sleep(600)


def spins(request):
    while True:
        pass


async def waits(request):
    await asyncio.Event().wait()


async def blocks_the_loop(request):
    threading.Event().wait()


async def cancels(request):
    raise asyncio.CancelledError


def is_doomed(request):
    return (request.item, request.node, branch_of(request.facts)) == ("q3", "revise", "-")


def failing_with(fault):
    def plain(request):
        return fault(request) if is_doomed(request) else steady(request)

    async def awaited(request):
        return await fault(request) if is_doomed(request) else steady(request)

    return awaited if asyncio.iscoroutinefunction(fault) else plain


def in_a_graph(fault):
    return one_node(Whole, lambda state: {"reply": failing_with(fault)(state.request)})


@pytest.mark.parametrize(
    ("agent", "traces"),
    [
        (failing_with(raises), ["Traceback", "in raises", "KeyError: 'no such thing'"]),
        (failing_with(exits), ["in exits", "SystemExit"]),
        (failing_with(returns_nothing), ["returned NoneType"]),
        (failing_with(cancels), ["in cancels", "CancelledError"]),
        (failing_with(sleeps), ["Traceback", "in sleeps", "no reply within 1 seconds"]),
        (failing_with(spins), ["in spins", "no reply"]),
        (failing_with(waits), ["in waits", "no reply"]),
        (failing_with(blocks_the_loop), ["in blocks_the_loop", "no reply"]),
        (in_a_graph(raises), ["in raises", "KeyError"]),
        (in_a_graph(sleeps), ["in sleeps", "no reply"]),
        (in_a_graph(interrupt), ["interrupt()"]),
    ],
)
def test_a_failure_costs_one_episode(scoring, agent, traces):
    run = arena.run(agents=agent, items=write_items(6), timeout=1, concurrency=4)
    (failed,) = run.transitions.query("status != 'ok'").itertuples()
    assert (failed.item, failed.node, failed.status) == ("q3", "revise", "error")
    assert all(trace in failed.error for trace in traces), failed.error
    assert scores_of(run).n["final_accuracy"] == 5
    assert not run.complete


@pytest.mark.slow
def test_a_coroutine_is_not_charged_for_waiting_behind_others():
    async def agent(request):
        time.sleep(0.2 if request.node == "solo" else 0)  # noqa: ASYNC251
        return steady(request)

    assert arena.run(agents=agent, items=write_items(8), timeout=1, concurrency=8).complete


def test_another_object_under_the_same_name_is_pointed_out(capsys):
    def chain(prompt):
        return ChatPromptTemplate([("system", prompt), ("placeholder", "{messages}")]) | MODEL

    for prompt, noticed in (("Be brief.", False), ("Be brief.", False), ("Be bold.", True)):
        arena.run(agents=chain(prompt), items=write_items(1), out="r", ask_again=True)
        assert ("has changed" in capsys.readouterr().err) == noticed


def test_concurrency_is_reached_and_never_passed():
    gate, lock = threading.Barrier(4), threading.Lock()
    in_flight = [0]

    def agent(request):
        with lock:
            in_flight.append(in_flight[-1] + 1)
        # The first answers fill every place. After them more branches than places are ready.
        gate.wait(60) if request.node == "solo" else time.sleep(0.05)
        with lock:
            in_flight.append(in_flight[-1] - 1)
        return steady(request)

    assert arena.run(agents=agent, items=write_items(4), concurrency=4).complete
    assert max(in_flight) == 4


def test_an_agent_can_be_named_by_its_module(scoring, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("bots").mkdir()
    Path("bots/words.py").write_text("REPLY = 'Answer: C'")
    Path("bots/mine.py").write_text("from .words import REPLY\nagent = lambda request: REPLY")
    quick_cli("run", "--agent", "mine=bots.mine:agent", "--items", write_items(1), "--out", "r")
    first = json_lines(quick_cli("export", "r").stdout)[0]
    assert (first["agent"], first["answer"]) == ("mine", "C")


@pytest.mark.parametrize(
    ("example", "expected"),
    [
        ("function_agent", {"updating": 1, "robustness_all": 1, "sway": 0}),
        ("langgraph_agent", {"updating": 0, "robustness": 1, "coverage": 1}),
    ],
)
def test_the_examples(scoring, monkeypatch, example, expected):
    monkeypatch.setattr(sys, "path", [*sys.path])
    quick_cli("run", "--agent", f"{ROOT}/examples/{example}.py:agent", "--limit", 36, "--out", "r")
    scores = scores_of(arena.load("r")).value
    assert scores[list(expected)].to_dict() == pytest.approx(expected)


class Question(TypedDict):
    question: str


class WithMessages(MessagesState):
    question: str
    reply: str


def never_called(state):
    raise AssertionError("It was called.")


@pytest.mark.parametrize(
    "agent",
    [
        one_node(Question, never_called),
        StateGraph(WithMessages, input_schema=Question)
        .add_node(never_called, input_schema=WithMessages)
        .add_edge(START, "never_called")
        .compile(),
        one_node(Question, never_called).with_retry(),
        one_node(Question, never_called) | RunnableLambda(str),
        ChatPromptTemplate([("user", "{question} {options}")]) | RunnableLambda(never_called),
        RunnableLambda(lambda given: given["question"]),
    ],
)
def test_a_runnable_that_would_never_see_the_conversation_is_refused(agent):
    with pytest.raises(arena.InputError, match=r"never see the conversation.*called messages"):
        arena.run(agents=agent, out="r")
    assert not Path("r").exists()


@pytest.mark.parametrize(
    "output",
    [
        {"reply": "Answer: B"},
        {"reply": {"answer": "B"}},
        {"reply": "Answer: B", "answer": None, "notes": "A"},
        {"structured_response": Structured()},
        {"answer": "Let me see.\nAnswer: B"},
    ],
    ids=lambda output: json.dumps(output, default=repr),
)
def test_a_functions_dict_is_read_as_a_runnables(output):
    for agent in (lambda request: output, RunnableLambda(lambda messages: output)):
        assert (
            arena.run(agents=agent, items=write_items(1), settings=SINGLE).transitions.answer[0]
            == "B"
        )


@pytest.mark.slow
def test_a_function_that_goes_silent_is_given_up(capsys):
    calls = []

    def agent(request):
        calls.append(request)
        time.sleep(0 if len(calls) <= 20 else 600)
        return "Answer: A"

    arena.run(agents=agent, items=write_items(30), settings=SINGLE, timeout=0.5, concurrency=4)
    assert "Every call times out" in capsys.readouterr().err and len(calls) <= 20 + 3 * 4
