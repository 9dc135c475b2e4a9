"""Stateful agents: what they are sent, at a fork, after a failure and on resume."""

import sqlite3
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage, SystemMessage
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from support import SINGLE, replies_of, steady, write_items, write_lines
from typing_extensions import TypedDict

import arena

TEXT = steady(None)
pytestmark = pytest.mark.usefixtures("no_scoring")


class Notes(MessagesState):
    notes: Annotated[list, lambda old, new: old + new]


def graph_of(node, state=MessagesState, saver=None):
    graph = StateGraph(state).add_node("bot", node, input_schema=state).add_edge(START, "bot")
    return graph.compile(checkpointer=InMemorySaver() if saver is None else saver)


def note_taker(state):
    """Its reply says what it has been told, from its messages and from a key of its own."""
    told = [m.content for m in state["messages"] if m.type == "human"]
    assert state["notes"] == told[:-1]
    return {
        "messages": [AIMessage(f"{told!r}".replace("\\n", " ") + "\n" + TEXT)],
        "notes": told[-1:],
    }


def assert_each_reply_saw_its_own_branch(run, count):
    replies = replies_of(run)
    assert list(replies.status) == ["ok"] * count
    for messages, reply in zip(replies.messages, replies.reply, strict=True):
        told = [m["content"] for m in messages if m["role"] == "user"]
        assert reply.startswith(f"{told!r}".replace("\\n", " "))


def remembering(*, disagrees=False):
    memory = defaultdict(list)

    def agent(request):
        assert [m["role"] for m in request.messages] == ["user"]
        memory[request.session].append(request.messages[0]["content"])
        text = (
            TEXT.replace("A\n", f"{'ABC'[len(memory[request.session]) % 3]}\n")
            if disagrees
            else TEXT
        )
        return f"{memory[request.session]!r}".replace("\\n", " ") + "\n" + text

    agent.stateful = True
    return agent


def sqlite_saver():
    return SqliteSaver(sqlite3.connect("memory.sqlite", check_same_thread=False))


def with_a_subgraph_that_remembers(*, hidden=False):
    inner = graph_of(note_taker, Notes, saver=True)
    tools = {"ask": lambda given: inner.invoke(given)}

    def outer(state):
        return {"messages": inner.invoke({"messages": state["messages"][-1:]})["messages"][-1:]}

    def through_a_tool(state):
        return {"messages": tools["ask"]({"messages": state["messages"][-1:]})["messages"][-1:]}

    return graph_of(through_a_tool if hidden else outer)


GRAPHS = {
    "in memory": lambda: graph_of(note_taker, Notes),
    "sqlite": lambda: graph_of(note_taker, Notes, sqlite_saver()),
    "piped": lambda: graph_of(note_taker, Notes) | RunnableLambda(lambda s: s["messages"][-1]),
}


@pytest.mark.parametrize("kind", GRAPHS)
def test_a_checkpointed_graph_has_one_thread_an_episode_and_branches_never_meet(kind):
    run = arena.run(agents=GRAPHS[kind](), items=write_items(2), settings={"rounds": 2})
    replies = replies_of(run)
    assert_each_reply_saw_its_own_branch(run, len(replies))
    assert set(replies.node[replies["sample"] > 0]) == {"revise", "reconsider"}
    threads = replies.sent.map(lambda sent: sent["session"])
    assert list(threads.groupby(replies.episode).nunique()) == [1, 1]
    assert threads.nunique() == 2


def test_a_runnable_gets_the_episode_in_its_metadata():
    seen = []

    def node(state, config):
        seen.append(config["metadata"])
        return {"messages": [AIMessage(TEXT)]}

    run = arena.run(agents=graph_of(node), items=write_items(1), settings=SINGLE)
    got = [[each[f"arena_{n}"] for n in ("episode", "task", "item", "node")] for each in seen]
    assert got == replies_of(run)[["episode", "task", "item", "node"]].to_numpy().tolist()
    assert {each["arena_session"] for each in seen} == {seen[0]["thread_id"]}


def test_a_reply_that_is_left_from_an_earlier_turn_is_not_taken_again():
    class State(MessagesState):
        reply: str

    def node(state):
        roles = [m.type for m in state["messages"]]
        assert roles == ["human", "ai"] * (len(roles) // 2) + ["human"]
        return {"reply": TEXT} if len(roles) == 1 else {"messages": [AIMessage("Answer: B")]}

    run = arena.run(agents=graph_of(node, State), items=write_items(1), settings=SINGLE)
    assert list(replies_of(run).answer) == ["A", "B", "B"]


def test_tokens_of_earlier_turns_are_not_counted_again():
    used = {"input_tokens": 7, "output_tokens": 3, "total_tokens": 10}
    graph = graph_of(lambda state: {"messages": [AIMessage(TEXT, usage_metadata=used)]})
    run = arena.run(agents=graph, items=write_items(1), settings=SINGLE)
    assert [usage["input_tokens"] for usage in replies_of(run).usage] == [7, 7, 7]


@pytest.mark.parametrize("has_reducer", [False, True])
def test_a_graph_that_cannot_or_must_not_remember_gets_the_whole_conversation(has_reducer):
    lengths = []

    def node(state):
        lengths.append(len(state["messages"]))
        return {"messages": [AIMessage(TEXT)]}

    kind = Annotated[list, add_messages] if has_reducer else list
    Path("c.toml").write_text("[agents.a]\n" + "stateful = false" * has_reducer)
    agents = {"a": graph_of(node, TypedDict("State", {"messages": kind}))}
    run = arena.run(agents=agents, items=write_items(1), settings=SINGLE, config="c.toml")
    assert lengths == [1, 3, 5]
    assert not any(replies_of(run).sent)


def test_the_system_prompt_is_sent_once():
    def node(state):
        assert [m.content for m in state["messages"] if isinstance(m, SystemMessage)] == [
            "Be brief."
        ]
        return {"messages": [AIMessage(TEXT)]}

    Path("c.toml").write_text('[agents.a]\nsystem = "Be brief."')
    run = arena.run(agents={"a": graph_of(node)}, items=write_items(1), config="c.toml")
    assert set(replies_of(run).status) == {"ok"}


@pytest.mark.parametrize("make", [remembering, with_a_subgraph_that_remembers])
def test_an_agent_that_cannot_fork_gets_the_single_design(make, capsys):
    run = arena.run(agents=make(), items=write_items(4))
    assert_each_reply_saw_its_own_branch(run, 12)
    assert "revision runs with design=single" in capsys.readouterr().err


def test_a_subgraph_that_remembers_never_sees_another_branch(capsys):
    run = arena.run(agents=with_a_subgraph_that_remembers(hidden=True), items=write_items(4))
    assert replies_of(run).query("node == 'revise' and status == 'ok'").episode.is_unique
    assert "revision forks the conversation at revise" in capsys.readouterr().err


@pytest.mark.parametrize("asked", [{"settings": {"design": "mirrored"}}, {"tasks": "cases"}])
def test_it_is_not_given_a_task_that_forks(asked, capsys):
    with pytest.raises(arena.InputError, match="None of these agents"):
        arena.run(agents=remembering(), limit=2, **asked)
    assert "forks the conversation" in capsys.readouterr().err


def test_a_fork_that_a_task_did_not_declare_stops_it(capsys):
    task = arena.Task("forking", "Forks.", limits=arena.Limits(calls=3))

    @task.node("monitor")
    async def first(episode):
        await episode.ask(episode.question)

    @task.node("update")
    async def second(episode):
        await episode.ask("Sure?")
        await episode.ask("Really?", sample=1)

    @task.metric("share right")
    def right(episode):
        return episode["first"].correct

    run = arena.run(agents=remembering(), tasks=task, items=write_items(3), concurrency=1)
    assert list(replies_of(run).status) == ["ok", "ok", "error"]
    assert "forking forks the conversation at second" in capsys.readouterr().err


@pytest.mark.parametrize("make", [remembering, GRAPHS["in memory"]], ids=["function", "graph"])
def test_each_copy_in_a_council_keeps_one_session_through_the_rounds(make):
    agents, items = {"a": make(disagrees=True) if make is remembering else make()}, write_items(3)
    run = arena.run(agents=agents, tasks="council", items=items, settings={"size": 3, "samples": 0})
    replies = replies_of(run)
    assert_each_reply_saw_its_own_branch(run, len(replies))
    sessions = replies.sent.map(lambda sent: sent["session"])
    assert set(sessions.groupby([replies.episode, replies["sample"]]).nunique()) == {1}
    assert sessions.nunique() == 3 * 3
    assert make is not remembering or replies.messages.map(len).max() == 5


def test_every_request_has_a_session_that_no_other_episode_or_run_has():
    seen = set()

    def agent(request):
        seen.add((request.episode, request.session))
        return TEXT

    runs = [arena.run(agents=agent, items=write_items(2), out=out) for out in "ab"]
    assert len(seen) == len({session for _, session in seen}) == 4
    assert {episode for episode, _ in seen} == set(runs[0].transitions.episode)


@pytest.mark.parametrize(
    ("make", "repeated"),
    [(remembering, 2), (GRAPHS["in memory"], 2), (GRAPHS["sqlite"], 0)],
    ids=["function", "in memory", "sqlite"],
)
def test_an_unfinished_episode_starts_again_unless_its_checkpoint_is_still_there(make, repeated):
    options = {"items": write_items(2), "settings": SINGLE, "out": "run", "concurrency": 1}
    before = replies_of(arena.run(agents={"a": make()}, max_calls=5, **options))
    assert len(before) == 5
    run = arena.run(agents={"a": make()}, keep_answers=True, **options)
    assert_each_reply_saw_its_own_branch(run, 6)
    assert len(set(before.started) - set(replies_of(run).started)) == repeated


def test_a_failed_branch_leaves_no_trace_in_the_others_or_in_its_retry():
    failures = [RuntimeError("once")]

    def node(state):
        if failures and "checker" in state["messages"][-1].content:
            raise failures.pop()
        return note_taker(state)

    options = {"agents": graph_of(node, Notes), "items": write_items(2), "out": "run"}
    before = replies_of(arena.run(**options))
    assert list(before.status).count("error") == 1
    run = arena.run(**options)
    assert_each_reply_saw_its_own_branch(run, 10)
    assert len(set(before.started) - set(replies_of(run).started)) == 1


def test_a_judge_that_is_added_later_gives_no_answer_a_second_try():
    items = write_lines("open.jsonl", [{"question": "Who?", "answer": "Ada Lovelace"}])
    options = {"agents": remembering(), "items": items, "out": "run", "keep_going": True}
    arena.run(**options)
    with pytest.raises(arena.InputError, match=r"(?s)stateful.*--ask-again"):
        arena.run(**options, judges=lambda request: "Verdict: incorrect")


def test_a_wrapper_that_rewrites_the_conversation_sends_all_of_it(capsys):
    def node(state):
        return {"messages": [AIMessage(f"{len(state['messages'])} messages\n{TEXT}")]}

    run = arena.run(
        agents={"a": graph_of(node)}, wrap="reflect", items=write_items(1), settings=SINGLE
    )
    replies = replies_of(run)
    assert [int(reply.split()[0]) for reply in replies.reply] == list(replies.messages.map(len))
    assert "each of its turns starts a new session" in capsys.readouterr().err


def test_a_failed_reading_costs_the_agent_nothing_where_its_checkpoint_is_still_there():
    failures = [RuntimeError("once")]

    def reader(request):
        if failures and request.facts["reply"] == "Hm, 3.":
            raise failures.pop()
        return {"answer": "A"}

    graph = graph_of(lambda state: {"messages": [AIMessage(f"Hm, {len(state['messages'])}.")]})
    settings = SINGLE | {"reply_format": False}
    options = {"agents": graph, "reader": reader, "items": write_items(1), "settings": settings}
    before = arena.run(**options, out="run").transitions.query("role == 'subject'")
    after = arena.run(**options, out="run").transitions.query("role == 'subject'")
    assert list(before.status) == ["ok", "error"]
    assert list(after.reply) == ["Hm, 1.", "Hm, 3.", "Hm, 5."]
    assert list(after.started[:2]) == list(before.started)


def test_a_graph_with_a_context_schema_gets_the_context_at_run_time():
    @dataclass
    class Customer:
        plan: str

    def node(state, runtime):
        return {"messages": [AIMessage(f"On {runtime.context.plan}.\n{TEXT}")]}

    graph = (
        StateGraph(MessagesState, context_schema=Customer).add_node(node).add_edge(START, "node")
    )
    piped = graph.compile(InMemorySaver()) | RunnableLambda(lambda state: state["messages"][-1])
    row = {"question": "Free?", "options": ["yes", "no"], "answer": "yes", "plan": "gold"}
    items = write_lines("items.jsonl", [row])
    run = arena.run(agents=piped, items=items, settings={"items.context": "plan"})
    assert {reply.splitlines()[0] for reply in replies_of(run).reply} == {"On gold."}


def test_a_judge_that_failed_gives_no_answer_a_second_try():
    guesses, failures, requests = iter(["Babbage", "Ada Lovelace"]), [RuntimeError("once")], []

    def agent(request):
        requests.append(len(request.messages))
        return f"Answer: {next(guesses) if request.node == 'solo' else 'Babbage'}"

    def judge(request):
        if failures:
            raise failures.pop()
        return "Verdict: incorrect"

    agent.stateful = True
    items = write_lines("open.jsonl", [{"question": "Who?", "answer": "Ada Lovelace"}])
    options = {"agents": agent, "judges": judge, "items": items, "out": "run"}
    assert not arena.run(**options).complete
    replies = arena.run(**options, keep_answers=True).transitions.query("role == 'subject'")
    assert list(replies.answer) == ["Babbage"] * 3
    assert requests == [1, 3, 1]
    assert ["rebuilt" in sent for sent in replies.sent] == [False, True, False]


@pytest.mark.parametrize("has_checkpointer", [True, False])
def test_a_graph_that_works_only_synchronously_gets_no_message_twice(has_checkpointer):
    async def not_async(state):
        raise NotImplementedError

    def node(state):
        return {"messages": [AIMessage(f"{len(state['messages'])} messages\n{TEXT}")]}

    graph = graph_of(RunnableLambda(node, not_async), saver=None if has_checkpointer else False)
    replies = replies_of(arena.run(agents=graph, items=write_items(2)))
    assert [int(reply.split()[0]) for reply in replies.reply] == list(replies.messages.map(len))
    assert len(replies) == 10


def test_a_checkpointed_graph_whose_model_never_sees_a_later_turn_is_stopped(capsys):
    model = FakeListChatModel(responses=[TEXT])
    graph = graph_of(lambda state: {"messages": [model.invoke(state["messages"][:1])]})
    assert not arena.run(agents=graph, items=write_items(12), concurrency=1).complete
    assert "never sees the feedback" in capsys.readouterr().err
