"""LangChain's real model classes and LangGraph's graphs, against a mock of their services."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Thread

import pytest
from fake_server import completion, failure, usage
from langchain_core.output_parsers import JsonOutputParser, StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langchain_ollama import ChatOllama
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from pydantic import BaseModel
from support import SINGLE, replies_of, write_items, write_lines

import arena

PRICE = "price = { input = 91, output = 10 }"
CONVERSATION = ChatPromptTemplate([("placeholder", "{messages}")])


def openai(server, model="fake", **options):
    return ChatOpenAI(model=model, base_url=server.url, api_key="none", max_retries=0, **options)


def run_of(agent, *settings, items=1, run=arena.run, **options):
    Path("c.toml").write_text("\n".join(["[agents.m]", *settings]))
    options = {"items": write_items(items), "settings": SINGLE} | options
    return run(agents={"m": agent}, config="c.toml", **options)


def first_reply(agent, *settings, **options):
    return run_of(agent, *settings, **options).transitions.iloc[0]


def one_node(node, state=MessagesState, **schemas):
    graph = StateGraph(state, **schemas).add_node("only", node, input_schema=state)
    return graph.add_edge(START, "only").compile()


def in_a_graph(model):
    return one_node(lambda state: {"messages": [model.invoke(state["messages"])]})


def from_ollama(text="Answer: A", **details):
    message = {"role": "assistant", "content": text}
    counts = {"prompt_eval_count": 10, "eval_count": 5}
    return 200, {
        "model": "m",
        "message": message,
        "done": True,
        "done_reason": "stop",
    } | counts | details


def from_responses(part, **details):
    message = {"type": "message", "id": "m", "role": "assistant", "content": [part]}
    counts = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    body = {"id": "r", "object": "response", "created_at": 1, "model": "m", "output": [message]}
    return 200, body | {"status": "completed", "usage": counts} | details


TEXT = {"type": "output_text", "text": "Answer: A", "annotations": []}
MODELS = {
    "openai": openai,
    "responses": lambda server, **options: openai(server, use_responses_api=True, **options),
    "ollama": lambda server, **options: ChatOllama(model="m", base_url=server.origin, **options),
}
WRAPPINGS = {
    "bare": lambda model: model,
    "chain": lambda model: CONVERSATION | model | StrOutputParser(),
    "graph": in_a_graph,
    "function": lambda model: lambda request: model.invoke(request.messages).text,
}


def incomplete(reason):
    return from_responses(TEXT, status="incomplete", incomplete_details={"reason": reason})


@pytest.mark.parametrize("wrapping", WRAPPINGS)
@pytest.mark.parametrize(
    ("model", "response", "status"),
    [
        ("ollama", from_ollama(), "ok"),
        ("ollama", from_ollama(done_reason="length"), "truncated"),
        ("responses", from_responses(TEXT), "ok"),
        ("responses", incomplete("max_output_tokens"), "truncated"),
        ("responses", incomplete("content_filter"), "refused"),
        ("responses", from_responses({"type": "refusal", "refusal": "No."}), "refused"),
        ("openai", (200, completion(finish="length")), "truncated"),
        ("openai", (200, completion(None, refusal="No.")), "refused"),
        ("openai", failure(400, "Invalid prompt.", code="invalid_prompt"), "refused"),
    ],
)
def test_a_reply_that_is_no_answer_has_its_status(server, wrapping, model, response, status):
    """As `chat_models` in langchain-ollama and langchain-openai pass these replies on."""
    server.respond = lambda *_: response
    assert first_reply(WRAPPINGS[wrapping](MODELS[model](server))).status == status


class Fields(BaseModel):
    answer: str


@pytest.mark.parametrize(
    "parsed", [lambda m: m | JsonOutputParser(), lambda m: m.with_structured_output(Fields)]
)
def test_structured_output_that_was_cut_off_is_truncated(server, parsed):
    server.respond = lambda *_: (200, completion('{"answer": "A", "confidence": 0.', "length"))
    first = first_reply(parsed(openai(server)))
    assert (first.status, first.usage) == ("truncated", {"input_tokens": 10, "output_tokens": 5})


def test_an_agent_that_recovers_from_a_cut_off_draft_has_answered(server):
    server.respond = lambda n, _: (200, completion("Answer: A", "length" if n == 1 else "stop"))
    model = openai(server)
    first = first_reply(lambda request: [model.invoke(request.messages) for _ in range(2)][1])
    assert (first.status, first.usage["output_tokens"]) == ("ok", 10)


def test_a_prompt_that_ollama_shortened_is_an_error(server):
    server.respond = lambda *_: from_ollama(prompt_eval_count=4096)
    item = {"question": "word " * 6000, "options": ["x", "y"], "answer": "x"}
    run = arena.run(
        agents=in_a_graph(MODELS["ollama"](server)), items=write_lines("i.jsonl", [item])
    )
    assert run.transitions.status.tolist() == ["error"] and "num_ctx" in run.transitions.error[0]


def test_ollama_gets_a_context_for_a_long_prompt(server):
    server.respond = lambda *_: from_ollama(prompt_eval_count=6100)
    item = {"question": "word " * 6000, "options": ["x", "y"], "answer": "x"}
    arena.run(agents=MODELS["ollama"](server), items=write_lines("i.jsonl", [item]))
    assert server.requests[0]["body"]["options"]["num_ctx"] > 6100 + 4096


def test_a_lasting_fault_of_the_model_stops_the_agent(server, capsys):
    server.respond = lambda *_: failure(401)
    run_of(in_a_graph(openai(server)), items=9, concurrency=1)
    assert len(server.requests) == 1 and "Check the key." in capsys.readouterr().err


def tool_user(model):
    """Three model calls a reply: one asks for the tool, one is a sub-agent's, one answers."""
    helper = in_a_graph(model)

    @tool
    def look_up() -> str:
        """Ask a helper."""
        return helper.invoke({"messages": [("user", "Help.")]})["messages"][-1].text

    async def think(state):
        return {"messages": [await model.bind_tools([look_up]).ainvoke(state["messages"])]}

    graph = (
        StateGraph(MessagesState).add_node("think", think).add_node("tools", ToolNode([look_up]))
    )
    graph.add_edge(START, "think").add_conditional_edges("think", tools_condition)
    return graph.add_edge("tools", "think").compile()


def with_tool_calls(number, body):
    reply = completion()
    if "tools" in body and body["messages"][-1]["role"] != "tool":
        call = {"id": "1", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}
        reply = completion(None, "tool_calls", tool_calls=[call])
    return 200, reply | {"usage": usage(100, 90)}


def thrice(model):
    return lambda request: [model.invoke(request.messages).text for _ in range(3)][-1]


def thrice_blocking_a_loop(model):
    async def agent(request):
        return thrice(model)(request)

    return agent


def thrice_in_own_threads(model):
    def node(state, config):
        with ThreadPoolExecutor() as pool:
            replies = list(pool.map(lambda _: model.invoke(state["messages"], config), range(3)))
        return {"messages": replies[:1]}

    return one_node(node)


def thrice_in_a_shared_pool(model):
    pool = ThreadPoolExecutor(3)
    return lambda request: list(pool.map(model.invoke, [request.messages] * 3))[-1]


def thrice_under_a_lock(model):
    lock = threading.Lock()

    def agent(request):
        with lock:
            return thrice(model)(request)

    return agent


MANY_CALLS = [tool_user, thrice, thrice_blocking_a_loop, thrice_in_own_threads]
MANY_CALLS += [thrice_in_a_shared_pool, thrice_under_a_lock]


@pytest.mark.parametrize("build", MANY_CALLS)
def test_every_inner_call_is_counted(server, capsys, build):
    server.respond = with_tool_calls
    replies = replies_of(run_of(build(openai(server)), PRICE))
    each = {"input_tokens": 300, "output_tokens": 270, "cost": pytest.approx(0.03)}
    assert replies.usage.tolist() == [each] * 3 and len(server.requests) == 9
    assert "1,710 tokens, $0.09" in capsys.readouterr().err


def test_blocking_calls_on_the_callers_loop_are_counted(server, capsys):
    server.respond = with_tool_calls
    asyncio.run(run_of(thrice_blocking_a_loop(openai(server)), PRICE, run=arena.arun, max_cost=9))
    assert "1,710 tokens, $0.09" in capsys.readouterr().err


def test_a_thread_that_holds_up_the_callers_loop_is_counted(server):
    async def agent(request):
        thread = Thread(target=openai(server).invoke, args=[request.messages])
        thread.start()
        thread.join(60)
        return "Answer: A\nConfidence: 60%\nBelief: 60%"

    server.respond = with_tool_calls
    replies = replies_of(asyncio.run(run_of(agent, run=arena.arun)))
    assert [each["input_tokens"] for each in replies.usage] == [100] * 3


class Asked(MessagesState):
    question: str


@pytest.mark.parametrize(
    ("prompt", "options", "is_stopped"),
    [
        (lambda state: state["question"], {}, True),
        (lambda state: state["question"], {"keep_going": True}, False),
        (lambda state: f"{state['question']} ({len(state['messages'])} turns)", {}, False),
    ],
    ids=["the question alone", "meant so", "a summary"],
)
def test_a_model_that_never_sees_later_turns_is_stopped(
    server, capsys, prompt, options, is_stopped
):
    agent = one_node(lambda state: {"messages": [openai(server).invoke(prompt(state))]}, Asked)
    assert run_of(agent, items=4, concurrency=1, **options).complete != is_stopped
    assert ("Pass all of `messages`" in capsys.readouterr().err) == is_stopped


def test_the_calls_of_an_agent_that_raises_are_counted(server):
    server.respond = with_tool_calls
    first = first_reply(lambda request: thrice(openai(server))(request) / 2)
    assert (first.status, first.usage["input_tokens"]) == ("error", 300)


@pytest.mark.parametrize("build", MANY_CALLS)
@pytest.mark.parametrize("cap", [{"max_cost": 0.25}, {"max_calls": 25}], ids=["cost", "calls"])
def test_inner_calls_keep_to_the_caps(server, build, cap):
    """Each costs a cent."""
    server.respond = with_tool_calls
    agent = build(openai(server, max_tokens=100))
    capped = run_of(agent, PRICE, items=4, out="r", **cap)
    # A run stops short of a money cap by one call's worst case.
    assert (12 if "max_cost" in cap else 22) <= len(server.requests) <= 25
    assert not capped.complete and "error" not in set(capped.transitions.status)


def test_an_agent_that_never_stops_calling_ends_at_the_cap(server):
    model = openai(server)

    def agent(request):
        while True:
            try:
                model.invoke(request.messages)
            except Exception:
                continue

    run = run_of(agent, items=3, max_calls=12)
    assert len(server.requests) == 12 and run.transitions.empty


def sent_by(server):
    body = server.requests[-1]["body"]
    settings = body.get("options", body)
    limits = (
        settings.get(n) for n in ("max_completion_tokens", "max_output_tokens", "num_predict")
    )
    return {
        "temperature": settings.get("temperature"),
        "max_tokens": next(filter(None, limits), None),
    }


@pytest.mark.parametrize(
    ("model", "wrap"),
    [
        ("openai", lambda model: model),
        ("openai", lambda model: model.bind(temperature=0.9, max_tokens=7).with_retry()),
        ("openai", lambda model: CONVERSATION | model.with_fallbacks([model]) | StrOutputParser()),
        ("responses", lambda model: model),
        ("ollama", WRAPPINGS["chain"]),
    ],
)
def test_settings_reach_the_model(server, model, wrap):
    response = {"ollama": from_ollama(), "responses": from_responses(TEXT)}.get(model)
    server.respond = lambda *_: response or (200, completion())
    own = MODELS[model](server, temperature=0.7)
    first = first_reply(wrap(own), "temperature = 0", "max_tokens = 50")
    assert first.sent == sent_by(server) == {"temperature": 0, "max_tokens": 50}
    assert (first.status, first.omitted, own.temperature) == ("ok", [], 0.7)


def test_a_protocols_temperature_reaches_the_model(server):
    server.respond = lambda *_: (200, completion("A"))
    run_of(openai(server, temperature=0.7), tasks="pass", settings={"max_draws": 2})
    assert [request["body"]["temperature"] for request in server.requests[:3]] == [0, 1, 1]


@pytest.mark.parametrize(
    ("build", "setting"),
    [
        (lambda server: in_a_graph(openai(server)), "temperature = 0"),
        (lambda server: RunnableLambda(lambda m: openai(server).invoke(m)), "max_tokens = 9"),
        (lambda server: openai(server, "gpt-5", use_responses_api=True), "temperature = 0"),
    ],
)
def test_a_setting_that_cannot_reach_the_model_is_refused(server, build, setting):
    with pytest.raises(arena.InputError, match=f"sets {setting}.*on the model itself"):
        run_of(build(server), setting)
    assert not server.requests


def test_a_setting_that_a_function_drops_is_recorded_as_omitted(server, capsys):
    first = first_reply(WRAPPINGS["function"](openai(server, temperature=0.7)), "temperature = 0")
    assert (first.sent, first.omitted) == ({"temperature": 0.7}, ["temperature"])
    assert capsys.readouterr().err.count("did not get the temperature") == 1


def test_a_temperature_that_the_service_refuses_is_left_out(server):
    refusal = failure(400, "Unsupported value: 'temperature' does not support 0.")
    server.respond = lambda _, body: refusal if "temperature" in body else (200, completion())
    first = first_reply(openai(server), "temperature = 0")
    assert (first.status, first.sent, first.omitted) == ("ok", {}, ["temperature"])
