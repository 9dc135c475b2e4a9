"""Real agent frameworks against a server that keeps its own count of calls and tokens."""

import json
import re
from pathlib import Path
from unittest.mock import Mock

import agents
import pytest
from fake_server import KEY, completion, failure, usage
from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from support import ROOT, SINGLE, every_step, outline, quick_cli, replies_of, write_items

import arena
from arena.store.reading import RunReader

ANSWER = "Belief: 60%\nAnswer: A\nConfidence: 60%"
POLICY = "Refunds are given within 30 days of the purchase, and only to the card that paid. " * 3
AT_ONCE = {"retry-after-ms": 1}


class Service:
    """Asks for each tool `width` times, and answers once it has the results."""

    def __init__(self, server, width=1, fails=None):
        self.server, self.width, self.fails, self.billed = server, width, fails or {}, []
        server.respond = self

    def __call__(self, number, body):
        if number in self.fails:
            return failure(self.fails[number], headers=AT_ONCE)
        reply = completion(ANSWER)
        if body.get("tools") and body["messages"][-1]["role"] != "tool":
            name = body["tools"][0]["function"]["name"]
            given = {"a": 6, "b": 7} if name == "multiply" else {"query": "refunds"}
            function = {"name": name, "arguments": json.dumps(given)}
            calls = [
                {"index": n, "id": f"c{number}-{n}", "type": "function", "function": function}
                for n in range(self.width)
            ]
            reply = completion(None, "tool_calls", tool_calls=calls)
        self.billed.append(counts := (100 + 7 * number, 3 + number))
        reply |= {"id": f"r{number}", "usage": usage(*counts)}
        return streamed(reply, body) if body.get("stream") else (200, reply)

    @property
    def tokens(self):
        return tuple(map(sum, zip(*self.billed, strict=True)))


def streamed(reply, body):
    (choice,) = reply["choices"]
    chunk = reply | {"object": "chat.completion.chunk", "usage": None}
    chunks = [chunk | {"choices": [{"index": 0, "delta": choice["message"]}]}]
    chunks += [chunk | {"choices": [choice | {"delta": {}}]}]
    if body.get("stream_options"):
        chunks += [chunk | {"choices": [], "usage": reply["usage"]}]
    events = "".join(f"data: {each}\n\n" for each in [*map(json.dumps, chunks), "[DONE]"])
    return 200, events.encode(), {"Content-Type": "text/event-stream"}


class Policies(BaseRetriever):
    def _get_relevant_documents(self, query):
        return [Document(POLICY, metadata={"source": "refunds.md"})]


@tool
def search(query: str) -> str:
    """Search the policies."""
    return Policies().invoke(query)[0].page_content


def model_at(server, **options):
    return ChatOpenAI(model="fake", base_url=server.url, api_key="none", **options)


def bot(server, **options):
    return create_agent(model_at(server, **options), [search], system_prompt="You are support.")


def streaming_bot(server):
    return bot(server, streaming=True, stream_usage=True)


def bot_with_a_sub_agent(server):
    expert = create_agent(model_at(server), [search], name="expert")

    @tool
    def ask(query: str) -> str:
        """Ask the expert."""
        return expert.invoke({"messages": [("user", query)]})["messages"][-1].text

    return create_agent(model_at(server), [ask])


def blocking_bot(server):
    graph = bot(server)
    return lambda request: graph.invoke({"messages": request.messages})


def run_of(agent, items=1, **options):
    return arena.run(agents={"m": agent}, items=write_items(items), settings=SINGLE, **options)


def tokens_in(usages):
    usages = list(usages)
    return tuple(
        sum(each.get(f"{side}_tokens", 0) for each in usages) for side in ("input", "output")
    )


def assert_counted_as_by(service, folder):
    replies, calls = replies_of(arena.load(folder)), len(service.server.requests)
    model_steps = [s for steps in replies.steps for s in every_step(steps) if s["kind"] == "model"]
    with RunReader.open(Path(folder)) as run:
        account = run.accounts()["m"]
    assert set(replies.status) == {"ok"}
    assert account.calls == len(model_steps) == calls
    assert (account.input_tokens, account.output_tokens) == service.tokens
    assert tokens_in(replies.usage) == service.tokens
    assert tokens_in(step.get("usage", {}) for step in model_steps) == service.tokens
    return account


@pytest.mark.parametrize(
    ("build", "behaviour", "calls"),
    [
        (bot, {}, 12),
        (streaming_bot, {}, 12),
        (bot, {"width": 3}, 12),
        (bot_with_a_sub_agent, {"width": 2}, 36),
        (bot, {"fails": {2: 429, 5: 500}}, 14),
        (streaming_bot, {"fails": {2: 429, 5: 500}}, 14),
        (blocking_bot, {"fails": {2: 429, 5: 500}}, 14),
    ],
)
def test_calls_and_tokens_are_the_servers_own(server, capsys, build, behaviour, calls):
    service = Service(server, **behaviour)
    run_of(build(server), items=2, out="r")
    assert len(server.requests) == calls
    assert_counted_as_by(service, "r")
    assert f"{sum(service.tokens):,} tokens" in capsys.readouterr().err


@pytest.mark.parametrize(("status", "may_be_billed"), [(429, False), (500, True)])
def test_a_clients_own_retry_is_a_failed_call(server, status, may_be_billed):
    service = Service(server, fails={1: status})
    first = replies_of(run_of(bot(server), out="r")).steps.iloc[0][0]
    assert [f"answered {status}" in step.get("error", "") for step in first["steps"]] == [
        True,
        False,
    ]
    account = assert_counted_as_by(service, "r")
    assert (account.uncosted_output > account.output_tokens) == may_be_billed


@pytest.mark.parametrize("build", [bot, blocking_bot])
def test_a_clients_own_retries_keep_to_the_cap(server, build):
    Service(server, fails=dict.fromkeys(range(2, 99), 429))
    run = run_of(build(server, **{"max_retries": 50} if build is bot else {}), max_calls=3)
    assert len(server.requests) == 3 and run.transitions.empty


def test_a_stream_without_counts_is_unknown_and_not_free(server):
    Service(server)
    run = run_of(bot(server, streaming=True), out="r")
    with RunReader.open(Path("r")) as stored:
        assert stored.accounts()["m"].uncosted_output == 6 * 4096
    assert replies_of(run).usage.tolist() == [{}] * 3


def test_a_bots_steps_show_each_thing_once(server):
    Service(server)
    last = replies_of(run_of(bot(server))).steps.iloc[-1]
    assert outline(last) == (
        "node:model(model:fake) node:tools(tool:search(retriever:Policies)) node:model(model:fake)"
    )
    call = {"name": "search", "args": {"query": "refunds"}}
    assert [(step.get("input"), step.get("output")) for step in every_step(last)] == [
        (None, None),
        (
            [{"role": "system", "content": "You are support."}],
            {"role": "assistant", "content": "", "tool_calls": [call]},
        ),
        (None, None),
        ({"query": "refunds"}, POLICY),
        ("refunds", [{"content": POLICY, "metadata": {"source": "refunds.md"}}]),
        (None, None),
        (None, {"role": "assistant", "content": ANSWER}),
    ]


def test_a_sub_agent_stands_inside_its_tool(server):
    Service(server)
    first = replies_of(run_of(bot_with_a_sub_agent(server))).steps.iloc[0]
    assert outline(first[1:2]) == (
        "node:tools(tool:ask(agent:expert(node:model(model:fake) "
        "node:tools(tool:search(retriever:Policies)) node:model(model:fake))))"
    )


def test_an_agent_that_is_stopped_keeps_its_steps(server):
    Service(server, fails={2: 401})
    (failed,) = replies_of(run_of(bot(server))).itertuples()
    assert [step["name"] for step in failed.steps] == ["model", "tools", "model"]
    assert "401" in failed.steps[-1]["steps"][0]["error"] and failed.usage["input_tokens"] == 107


@pytest.fixture
def uploads():
    """Stands in for the Agents SDK's exporter, which is on until something switches it off."""
    agents.set_trace_processors([exporter := Mock()])
    agents.set_tracing_disabled(False)
    return exporter.on_trace_start


@pytest.fixture(params=["pydantic_ai_agent.py", "openai_agents_agent.py"])
def example(request, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    # A copy is loaded afresh, and so makes its client for this test's server.
    Path("mine.py").write_text((ROOT / "examples" / request.param).read_text())
    return ["run", "--agent=m=mine.py:agent", "--items", write_items(2), "--set=design=single"]


def test_a_frameworks_example_is_counted_and_capped(server, uploads, example):
    service = Service(server, width=2, fails={3: 429})
    printed = quick_cli(*example, "--out=r").stdout
    assert re.search(rf"m: 13 new calls, {sum(service.tokens):,} tokens", printed)
    assert_counted_as_by(service, "r")
    last = replies_of(arena.load("r")).iloc[-1]
    model = "model:gpt-4.1-mini"
    assert outline(last.steps) == f"{model} tool:multiply tool:multiply {model}"
    assert last.steps[1]["output"] == 42 and last.steps[3]["output"]["content"] == ANSWER
    sent = [[m for m in r["body"]["messages"] if m["role"] != "system"] for r in server.requests]
    assert list(last.messages) in sent
    assert "0 new calls" in quick_cli(*example, "--out=r").stdout

    server.requests.clear()
    quick_cli(*example, "--out=capped", "--max-calls=5", status=1)
    assert len(server.requests) == 5 and not uploads.called
