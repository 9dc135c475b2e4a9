"""What a trace holds of an agent's steps, and what they count as under the caps."""

import asyncio
import json
import operator
import sqlite3
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, TypedDict

import numpy as np
import pytest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import RetryPolicy
from pydantic import BaseModel, SecretStr
from support import every_step, outline, replies_of, write_items

import arena
from arena.redaction import Redactor
from arena.store.reading import RunReader
from graphs.records import Reply

ANSWER = "Answer: A\nConfidence: 60%"
USED = {"input_tokens": 10, "output_tokens": 5}
KEY = "k3y-9f8e7d6c5b4a39281706"

once = arena.Task("once", "Answer once.")


@once.node("monitor")
async def solo(episode):
    await episode.ask(episode.question)


@once.metric("share right")
def right(episode):
    return episode["solo"].correct


class Model(BaseChatModel):
    _llm_type = "fake"

    def _generate(self, messages, *_, **__):
        message = AIMessage(ANSWER, usage_metadata=USED | {"total_tokens": 15})
        return ChatResult(generations=[ChatGeneration(message=message)])


def run_of(agent, items=1, run=arena.run, **options):
    return run(tasks=once, agents={"m": agent}, items=write_items(items), out="r", **options)


def reply_of(agent, **options):
    return replies_of(run_of(agent, **options)).iloc[0]


def account():
    with RunReader.open(Path("r")) as run:
        return run.accounts()["m"]


def stored(*steps):
    """As any backend's steps are stored."""
    cleaned = Redactor().reply(Reply(steps=steps)).steps
    return json.loads(json.dumps(cleaned, allow_nan=False, ensure_ascii=False).encode())


def stored_value(value):
    return stored({"kind": "tool", "name": "t", "output": value})[0]["output"]


def call_model(name="own", usage=USED):
    with arena.step(name, kind="model") as step:
        step.output, step.usage = ANSWER, usage
    return ANSWER


def test_outside_a_run_a_step_does_nothing():
    async def code():
        async with arena.step("outer", kind="model"):
            return call_model()

    assert asyncio.run(code()) == ANSWER
    with pytest.raises(KeyError), arena.step("failing"):
        raise KeyError


def test_steps_nest_across_tasks_threads_and_langchain():
    @tool
    def search(query: str) -> str:
        """Search."""
        with ThreadPoolExecutor() as pool:
            return pool.submit(call_model, "pooled").result()

    async def branch(name):
        async with arena.step(name, kind="agent"):
            await asyncio.sleep(0)
            await (
                search.ainvoke("q") if name == "a" else (Model() | StrOutputParser()).ainvoke("q")
            )

    async def agent(request):
        with arena.step("plan", kind="node"):
            await asyncio.gather(branch("a"), branch("b"))
        return await asyncio.to_thread(call_model, "last")

    reply = reply_of(agent)
    assert outline(reply.steps) == (
        "node:plan(agent:a(tool:search(model:pooled)) agent:b(model:Model)) model:last"
    )
    assert reply.usage == {"input_tokens": 30, "output_tokens": 15} and account().calls == 3
    plan, last = reply.steps
    assert 0 <= plan["start"] <= plan["start"] + plan["seconds"] <= last["start"] + 0.001


class State(TypedDict, total=False):
    messages: Annotated[list, operator.add]
    documents: list
    tries: int
    reply: str


def test_a_graphs_nodes_show_what_they_changed():
    failures = [ConnectionError("Down.")]

    def fetch(state):
        if failures:
            raise failures.pop()
        with arena.step("index", kind="retriever"):
            return {"documents": ["a", "b"]}

    def in_place(state):
        state["tries"] = 2
        return state | {"messages": []}

    inner = StateGraph(State).add_node("grade", lambda state: {"documents": state["documents"][:1]})
    graph = StateGraph(State)
    graph.add_node("fetch", fetch, retry_policy=RetryPolicy(initial_interval=0, jitter=False))
    graph.add_node("check", inner.add_edge(START, "grade").compile(name="grader"))
    graph.add_sequence([("count", in_place), ("write", lambda state: {"reply": ANSWER})])
    graph.add_conditional_edges(START, lambda state: "fetch").add_edge("check", "count")
    steps = reply_of(graph.add_edge("fetch", "check").compile()).steps
    assert outline(steps) == (
        "node:fetch node:fetch(retriever:index) node:check(agent:grader(node:grade)) "
        "node:count node:write"
    )
    assert [step.get("error") or step["output"] for step in steps] == [
        "ConnectionError: Down.",
        {"documents": ["a", "b"]},
        {"documents": ["a"]},
        {"tries": 2},
        {"reply": ANSWER},
    ]


def test_the_functional_apis_tasks_are_nodes():
    @task
    def draft(messages):
        return Model().invoke(messages)

    @entrypoint()
    def main(messages):
        return draft(messages).result()

    steps = reply_of(lambda request: main.invoke(request.messages)).steps
    assert outline(steps) == "agent:LangGraph(node:main(node:draft(model:Model)))"
    assert ["output" in step for step in every_step(steps)] == [False, False, False, True]


def test_a_reply_that_raises_or_times_out_keeps_its_steps():
    release = threading.Event()

    def agent(request):
        call_model()
        with arena.step("search", input=request.item):
            return release.wait() if request.item == "q0" else 1 / 0

    replies = replies_of(run_of(agent, items=2, timeout=0.5)).set_index("item")
    release.set()
    assert replies.usage.tolist() == [USED] * 2 and set(replies.status) == {"error"}
    assert replies.steps["q0"][1]["error"] == "Did not finish."
    assert replies.steps["q1"][1]["error"] == "ZeroDivisionError: division by zero"


@pytest.mark.parametrize(("own_calls", "kind"), [(0, "node"), (1, "model")])
def test_a_model_step_around_langchain_counts_nothing_twice(own_calls, kind):
    calls = 2 + own_calls

    def agent(request):
        with arena.step("outer", kind="model") as step:
            Model().batch(["a", "b"])
            step.usage = {name: calls * count for name, count in USED.items()}
        return ANSWER

    reply = reply_of(agent, max_calls=calls)
    assert outline(reply.steps) == f"{kind}:outer(model:Model model:Model)"
    counts = [step.get("usage", {}).get("input_tokens", 0) for step in every_step(reply.steps)]
    assert sum(counts) == reply.usage["input_tokens"] == account().input_tokens == 10 * calls
    assert account().calls == calls


@pytest.mark.parametrize("style", ["sync", "async", "blocking", "arun"])
def test_model_steps_are_permitted_before_they_are_made(style):
    made = []

    def sync(request):
        while True:
            with suppress(Exception):
                made.append(call_model())

    async def awaiting(request):
        while True:
            async with arena.step("own", kind="model") as step:
                made.append(await asyncio.sleep(0))
                step.usage = USED

    async def blocking(request):
        sync(request)

    agent = {"sync": sync, "blocking": blocking}.get(style, awaiting)
    run = (lambda **options: asyncio.run(arena.arun(**options))) if style == "arun" else arena.run
    assert run_of(agent, items=3, run=run, max_calls=7).transitions.empty
    assert len(made) == account().calls == 7


def test_a_blocking_model_step_on_the_callers_loop_is_counted():
    async def agent(request):
        return call_model() and call_model()

    asyncio.run(run_of(agent, run=arena.arun, max_calls=9))
    assert (account().calls, account().input_tokens) == (2, 20)


def test_a_money_cap_reserves_a_steps_own_limit():
    Path("c.toml").write_text("[agents.m]\nmax_tokens = 10\nprice = { input = 0, output = 1e4 }")

    def agent(request):
        while True:
            with arena.step("own", kind="model", max_tokens=100) as step:
                step.usage = {"input_tokens": 1, "output_tokens": 90}

    run_of(agent, config="c.toml", max_cost=3.65)
    assert account().cost == pytest.approx(2.7)


def test_a_cancelled_model_step_counts_and_holds_up_no_other():
    async def agent(request):
        for _ in range(3):
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as limit, arena.step("own", kind="model"):
                    limit.reschedule(0)
                    await asyncio.sleep(60)

    assert run_of(agent, max_calls=2).transitions.empty and account().calls == 2


def test_a_step_that_used_all_its_tokens_is_truncated():
    def agent(request):
        with arena.step("own", kind="model", max_tokens=5) as step:
            step.output, step.usage = {"role": "assistant", "content": ANSWER}, USED
        return ANSWER

    assert reply_of(agent).status == "truncated"


def test_usage_that_cannot_be_counted_is_unknown_and_named(capsys):
    reply = reply_of(lambda request: call_model() and call_model("odd", {"tokens": 3}))
    assert reply.usage == {} and account().calls == 2
    assert "arena.step('odd') is not counted" in capsys.readouterr().err


def test_an_unknown_kind_is_named():
    assert "kind='llm'" in reply_of(lambda request: arena.step("x", kind="llm").__enter__()).error


@pytest.mark.parametrize(
    ("given", "read"),
    [
        (SimpleNamespace(prompt_tokens=10, completion_tokens=5), USED),
        (
            {"input_tokens": 1, "output_tokens": 5, "cache_read_input_tokens": 9},
            USED | {"cached_tokens": 9},
        ),
        ({"input_tokens": 10, "output_tokens": float("nan"), "cost": -1}, {"input_tokens": 10}),
    ],
)
def test_usage_is_read_in_each_sdks_words(given, read):
    assert stored({"kind": "model", "name": "m", "usage": given})[0]["usage"] == read


def test_steps_past_the_limit_keep_their_usage_and_no_memory():
    held = []

    def agent(request):
        tracemalloc.start()
        for number in range(520):
            with arena.step("read") as step:
                step.output = f"{number:<500000}"
        held.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
        return call_model() and call_model()

    reply = reply_of(agent)
    total = {"input_tokens": 20, "output_tokens": 10}
    assert reply.steps[500:] == [{"kind": "model", "name": "[cut: 22 more steps]", "usage": total}]
    assert reply.usage == total and held[0] < 20e6
    assert reply.steps[499]["output"].endswith(" [cut: 500,000 characters in all]")
    assert 200_000 < len(json.dumps(reply.steps)) < 300_000


def test_deep_steps_keep_their_usage():
    step = {"kind": "model", "name": "m", "usage": USED}
    for _ in range(5000):
        step = {"kind": "node", "name": "n", "steps": [step]}
    kept = list(every_step(stored(step)))
    assert kept[16:] == [{"kind": "model", "name": "[cut: 4,985 more steps]", "usage": USED}]


def test_a_short_value_is_whole_beside_many_long_ones():
    outputs = ["x" * 30_000] * 30 + ["y" * 3000]
    steps = stored(*({"kind": "tool", "name": "t", "output": each} for each in outputs))
    assert steps[-1]["output"] == outputs[-1]
    assert 195_000 < sum(step["output"].count("x") for step in steps) <= 197_000


@dataclass
class Order:
    number: int
    api_key: str


class Login(BaseModel):
    user: str
    pin: SecretStr


class Unprintable:
    def __repr__(self):
        raise RuntimeError


def cycle():
    (value := []).append(value)
    return value


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ([float("nan"), 10**5000, np.float32(0.5)], ["nan", "<int>", 0.5]),
        ({1: b"\xff\x00", None: {2}}, {"1": "<2 bytes>", "None": [2]}),
        (cycle(), ["[cycle]"]),
        ("half \ud83d", "half ?"),
        (np.eye(2, dtype=int), [[1, 0], [0, 1]]),
        (Unprintable(), "<Unprintable>"),
        (Order(7, "abc"), {"number": 7, "api_key": "[redacted]"}),
        (Login(user="ann", pin="1234"), {"user": "ann", "pin": "**********"}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_any_value_becomes_json(value, shown):
    assert stored_value(value) == shown


def test_malformed_steps_become_well_formed():
    odd = {"kind": ["x"], "name": 3, "error": {"a": 1}, "seconds": "1", "steps": 2, "usage": USED}
    assert stored("text", odd) == [
        {"kind": "node", "name": "node", "output": "text"},
        {"kind": "node", "name": "3", "error": "{'a': 1}"},
    ]


@pytest.mark.parametrize(
    "value",
    [
        {"headers": {"X-Api-Key": KEY, "Cookie": f"id={KEY}"}, "db": {"password": [KEY]}},
        [("Authorization", f"Basic {KEY}")],
        json.dumps({"body": json.dumps({"password": f"a b! {KEY}"})}),
        f"GET https://example.test/?access_token={KEY} for postgres://ann:{KEY}@db",
        f"Client(api_key='{KEY}')",
        {"token": KEY, "said": f"There is no such token as {KEY}."},
    ],
)
def test_credentials_are_known_by_their_names(value):
    assert KEY[4:] not in str(shown := stored_value(value)) and "[redacted]" in str(shown)


def test_ordinary_text_is_not_taken_for_a_credential():
    value = {"max_tokens": 9, "key": "refunds", "topics": ["password", "reset"]}
    value["text"] = "To reset your password: navigate to Settings. Key: 30 days."
    assert stored_value(value) == value


@pytest.mark.parametrize("before", ["x" * 19_985, KEY * 5000])
def test_no_part_of_a_key_is_left_at_a_cut(monkeypatch, before):
    monkeypatch.setenv("SHOP_API_KEY", KEY)
    shown = stored_value(before + KEY + "x" * 50_000)
    assert KEY[:3] not in shown and shown.endswith("characters in all]")


def test_a_repeated_result_is_stored_once_and_is_not_read_for_scoring():
    found = ["Refunds take thirty days. " * 100]

    def agent(request):
        with arena.step("search", input=request.item) as step:
            step.output = result = list(found)
        result.clear()
        return ANSWER

    assert [steps[0]["output"] for steps in replies_of(run_of(agent, items=5)).steps] == [found] * 5
    with closing(sqlite3.connect("r/run.sqlite")) as database:
        assert "".join(database.iterdump()).count(found[0]) == 1
    with RunReader.open(Path("r")) as run:
        assert {t.steps for t in run.to_score("once", "m")} == {()}
