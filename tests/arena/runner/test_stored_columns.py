"""Item columns and the context in a run: who gets them, and what changing them costs."""

import json
import shutil
from pathlib import Path
from typing import TypedDict

import pytest
from item_files import write
from langchain_core.language_models import FakeListChatModel
from langgraph.graph import START, StateGraph
from support import FIXTURES, SINGLE, json_lines, quick_cli, steady, write_lines

import arena


def items(count=4, **columns):
    rows = [
        {
            "id": f"q{n}",
            "question": f"Question {n}?",
            "options": ["yes", "no", "eh", "nah"],
            "answer": "yes",
        }
        | {name: values[n % len(values)] for name, values in columns.items()}
        for n in range(count)
    ]
    return write("items.jsonl", rows)


@pytest.fixture
def agent():
    def agent(request):
        agent.requests.append(request)
        return steady(request)

    agent.requests = []
    return agent


def run(agent, source, out="run", context=None, **options):
    settings = SINGLE | ({"items.context": context} if context else {})
    return arena.run(agents={"bot": agent}, items=source, out=out, settings=settings, **options)


def column(result, name):
    return dict(zip(result.transitions.item, result.transitions[f"item_{name}"], strict=True))


def test_columns_reach_the_results_and_neither_the_agent_nor_as_credentials_the_store(
    agent, monkeypatch, capsys
):
    monkeypatch.setenv("BOT_API_KEY", "k3y-in-the-environment")
    secrets = ["hunter2-password", "k3y-in-the-environment", "pw-in-a-url", "deep-s3cret"]
    source = items(
        topic=["billing", "returns"],
        seats=[1, None],
        worked=["It follows from the manual."],
        password=[secrets[0]],
        note=[f"Use {secrets[1]}", f"https://me:{secrets[2]}@db.example"],
        tools=[[{"api_key": secrets[3]}]],
    )
    result = run(agent, source)
    assert column(result, "topic") == column(result, "domain")
    assert column(result, "topic")["q1"] == "returns"
    assert str(result.transitions.item_seats.dtype) == "Int64"
    assert column(result, "note")["q0"] == "Use [redacted]"
    assert not any(word in repr(agent.requests) for word in ("manual", "billing"))
    assert not any(each.encode() in Path("run/run.sqlite").read_bytes() for each in secrets)
    assert "'password', 'tools'" in capsys.readouterr().err
    with pytest.raises(arena.InputError, match="looks like a credential"):
        run(agent, source, "other", context="password")


def test_adding_and_correcting_a_column_costs_no_call_and_updates_every_item(agent):
    run(agent, items())
    agent.requests.clear()
    assert column(run(agent, items(topic=["biling"])), "topic")["q3"] == "biling"
    result = run(agent, items(topic=["billing"], tier=[2]), limit=1)
    assert set(column(result, "topic").values()) == {"billing"}
    assert set(column(result, "tier").values()) == {2}
    assert result.complete and not agent.requests


def test_a_dry_run_expects_no_call_after_a_correction_in_tasks_that_build_on_others():
    options = {"agents": "sim:ideal", "tasks": "pass", "out": "run"}
    arena.run(items=items(2, topic=["biling"]), **options)
    assert arena.dry_run(items=items(2, topic=["billing"]), **options).calls.sum() == 0
    assert arena.dry_run(items="items.jsonl", **options | {"out": "new"}).calls.sum() > 0


def test_a_run_of_an_earlier_format_gains_columns_and_repeats_no_call():
    stored = Path(shutil.copytree(FIXTURES / "runs/format-2", "stored"))
    rows = json_lines((stored / "items.jsonl").read_text())
    write_lines(stored / "items.jsonl", [row | {"topic": "billing", "tier": 1} for row in rows])
    made = []

    def agent(request):
        made.append(request.node)
        return steady(request)

    agent.__module__, agent.__qualname__ = "__main__", "agent"
    settings = SINGLE | {"challengers": "chance-peers,informed-peers,asked-again"}
    result = arena.run(
        agents=agent, items=stored / "items.jsonl", out=stored, settings=settings, keep_answers=True
    )
    # One of its episodes had failed at `revise`.
    assert made == ["revise", "reconsider"]
    assert set(result.transitions.item_topic) == {"billing"}


def test_a_users_metric_that_reads_a_column_follows_its_correction(agent):
    task = arena.Task("weighted", "Reads a column.")

    @task.node("monitor")
    async def ask(episode):
        await episode.ask(episode.question)

    @task.metric("the item's weight")
    def weight(episode):
        return episode.item.columns["weight"]

    for value in (0.25, 0.75):
        result = arena.run(agents=agent, tasks=task, items=items(weight=[value]), out="run")
        assert result.scores.set_index("metric").value["weight"] == value
    assert len(agent.requests) == 4


def test_the_context_goes_to_the_agent_as_data_in_every_task(agent):
    source = items(3, account=[f"acct-{n}" for n in range(3)])
    tasks = ["calibration", "self-review", "the-loop", "pass"]
    settings = {"items.context": "account", "samples": 2, "conversations": 1}
    arena.run(agents=agent, items=source, tasks=tasks, settings=settings, keep_going=True)
    about_items = [each for each in agent.requests if each.item.startswith("q")]
    assert {each.task for each in about_items} >= set(tasks)
    assert all(each.context == {"account": f"acct-{each.item[1:]}"} for each in about_items)
    assert "acct-" not in repr([each.messages for each in agent.requests])


def test_a_changed_context_is_a_changed_item_and_a_changed_column_is_not(agent):
    def paired(one, other):
        rows = json.loads(quick_cli("compare", one, other, "--json").stdout)
        return {row["items"] * row["paired"] for row in rows if row["task"] == "revision"}

    run(agent, items(account="abcd", topic="x"), "one", "account")
    run(agent, items(account="abcd", tier="y"), "same", "account")
    with pytest.raises(arena.InputError, match="content has changed"):
        run(agent, items(account="abcz"), "one", "account")
    run(agent, "items.jsonl", "changed", "account")
    assert (paired("one", "same"), paired("one", "changed")) == ({4}, {3})


def test_one_question_in_two_contexts_is_two_items_and_a_judge_gets_neither(agent):
    rows = [{"question": "Who runs it?", "answer": "the owner", "account": name} for name in "ab"]
    judged = []

    def judge(request):
        judged.append(request.context)
        return {"verdict": request.fields["verdict"].choices[0]}

    run(agent, write("open.csv", rows), context="account", judges=judge)
    assert {each.context["account"] for each in agent.requests} == {"a", "b"}
    assert judged and not any(judged)


def test_a_graph_gets_it_as_a_named_input_and_a_bare_model_a_warning(capsys):
    class State(TypedDict, total=False):
        messages: list
        context: dict
        reply: str

    seen = []

    def answer(state):
        seen.append(state.get("context"))
        return {"reply": steady(None)}

    graph = StateGraph(State).add_node(answer).add_edge(START, "answer").compile()
    run(graph, items(1, account=["a"]), "without")
    run(graph, "items.jsonl", "with", "account")
    assert seen == [None] * 3 + [{"account": "a"}] * 3
    assert "items.context" not in capsys.readouterr().err
    run(FakeListChatModel(responses=[steady(None)]), "items.jsonl", "bare", "account")
    assert "No agent of this run can receive items.context" in capsys.readouterr().err
