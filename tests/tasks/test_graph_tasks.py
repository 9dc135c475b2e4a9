"""A user's plain `StateGraph` gets all that Arena's own tasks get."""

import asyncio
import json
import operator
from pathlib import Path
from typing import Annotated, TypedDict

import pytest
from langgraph.config import get_config
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel
from support import ROOT, key_of, quick_cli, replies_of, scores_of, steady, write_items, write_lines
from viewing import client_of, listed

import arena
import scoring

DEBATE = f"{ROOT}/examples/debate.py:task"


class State(TypedDict, total=False):
    replies: Annotated[list, operator.add]


async def ask(state):
    episode = arena.current_episode()
    return {"replies": [await episode.ask(episode.question)]}


def line(**nodes):
    graph = StateGraph(State)
    for before, (name, act) in zip([START, *nodes], nodes.items(), strict=False):
        graph.add_node(name, act, metadata={"phase": "monitor"})
        graph.add_edge(before, name)
    return graph


def task_of(graph, node="solo", **parts):
    task = arena.Task("mine", "A test.", graph=graph, **parts)
    task.metric("right", name="right")(lambda episode: episode[node].correct)
    return task


def fault_of(task, **options):
    run = arena.run(tasks=task, **{"agents": steady, "limit": 1, "out": "r"} | options)
    assert not run.complete
    episode = quick_cli("trace", "r", "--status", "fault").stdout.splitlines()[1].split()[0]
    return " ".join(quick_cli("trace", "r", episode).stdout.split())


def open_items(count):
    items = ({"id": f"q{n}", "question": f"Capital {n}?", "answer": "Paris"} for n in range(count))
    return write_lines("open.jsonl", items)


def saying(answer):
    return lambda request: {"reason": f"I like {answer}.", "answer": answer, "confidence": 0.8}


def judge(request):
    return {"verdict": "correct" if "French" in request.facts["answer"] else "incorrect"}


def test_the_debate_runs_on_open_questions_and_shows_everywhere():
    agents = {"a": saying("Lyon"), "b": saying("Paris"), "c": saying("the French capital")}
    agents["chair"] = saying("Paris")
    run = arena.run(tasks=DEBATE, agents=agents, judges=judge, items=open_items(12), out="r")
    scores = scores_of(run, "group")
    assert (scores.value["accuracy"], scores.value["gain"]) == pytest.approx((1, 1 / 3))
    spoken = replies_of(run).query("item == 'q0' and role == 'subject'")
    assert spoken.node.tolist() == ["solo"] * 3 + ["rebut"] * 6 + ["moderate"]
    assert spoken.query("node == 'solo'").correct.tolist() == [False, True, True]
    rebuttal = spoken.query("node == 'rebut' and actor == 'a'").messages.iloc[-1]
    assert len(rebuttal) == 5
    assert "I like Paris." in rebuttal[-1]["content"] and "Lyon" not in rebuttal[-1]["content"]
    # An answer that a judge has seen in an earlier round is not paid for again.
    assert len(replies_of(run).query("role == 'judge'")) == 2 * 12

    episode = spoken.episode.iloc[0]
    assert "moderate [control]" in quick_cli("trace", "r", episode).stdout
    client = client_of(Path("r"))
    assert len(listed(client, "/episodes")) == 12
    assert 'data-move="gather rebut" data-times="2"' in client.get(f"/episodes/{episode}").text
    assert "first answers" in Path(quick_cli("report", "r").stdout.strip()).read_text()


def test_one_model_can_take_every_seat_each_in_its_own_conversation():
    run = arena.run(tasks=DEBATE, agents=steady, limit=1, settings={"rounds": 1})
    assert [len(each) for each in replies_of(run).messages] == [1, 1, 1, 3, 3, 3, 1]


def test_an_answer_that_nobody_can_grade_is_missing_and_not_wrong():
    def agent(request):
        return {"answer": "Paris" if request.item < "q6" else "the French capital"}

    task = arena.Task("mine", "A test.", graph=line(solo=ask))
    task.metric("wrong", name="wrong")(lambda episode: not episode["solo"].correct)
    wrong = scores_of(arena.run(tasks=task, agents=agent, items=open_items(9))).loc["wrong"]
    assert (wrong.value, wrong.n) == (0, 6)
    assert wrong.high > 0.6


def test_a_task_can_keep_to_questions_with_options(capsys):
    task = task_of(line(solo=ask), items=arena.Items(open=False))
    with pytest.raises(arena.InputError, match="None of these agents can take"):
        arena.run(tasks=task, agents=steady, items=open_items(2))
    assert "it needs options" in capsys.readouterr().err


def test_forks_go_on_from_one_conversation_and_hear_nothing_of_each_other():
    async def push(branch):
        await arena.current_episode().ask(branch["text"], sample=branch["sample"])

    async def back(state):
        await arena.current_episode().ask("Back.", after=state["replies"][0])

    graph = line(solo=ask)
    graph.add_node(push, metadata={"phase": "update"})
    graph.add_node(back, metadata={"phase": "update"})
    forks = [Send("push", {"text": text, "sample": n}) for n, text in enumerate(["Yes.", "No."])]
    graph.add_conditional_edges("solo", lambda state: forks, ["push"])
    graph.add_edge("push", "back")
    replies = replies_of(arena.run(tasks=task_of(graph), agents=steady, items=write_items(1)))
    asked = [[m["content"].split()[0] for m in each[::2]] for each in replies.messages]
    assert asked == [["Question"], *(["Question", text] for text in ("Yes.", "No.", "Back."))]


def test_it_is_plain_langgraph():
    class Seen(BaseModel):
        phases: list[str] = []

    seen = []

    def first(state):
        return Command(goto="solo", update={"phases": [get_config()["metadata"]["phase"]]})

    async def solo(state):
        seen.append(state.phases)
        await arena.current_episode().ask("Which?")

    graph = StateGraph(Seen)
    graph.add_node(first, metadata={"phase": "environment"}, destinations=("solo",))
    graph.add_node(solo, metadata={"phase": "monitor"})
    graph.add_edge(START, "first")
    graph.add_conditional_edges("solo", lambda state: END)
    assert arena.run(tasks=task_of(graph.compile()), agents=steady, limit=1).complete
    assert seen[-1] == ["environment"]


def test_an_agent_that_is_a_langgraph_is_no_subgraph_of_the_task():
    def agent(request):
        with pytest.raises(RuntimeError, match="outside of a runnable context"):
            get_config()
        return steady(request)

    run = arena.run(tasks=task_of(line(solo=ask)), agents=agent, limit=1)
    assert replies_of(run).status.tolist() == ["ok"]


def test_decorated_nodes_join_a_graph():
    graph = line(solo=ask)
    graph.add_edge("solo", "again")
    task = task_of(graph, "again")

    @task.node("update")
    async def again(episode):
        await episode.ask(f"You said {episode['solo'].answer}.")

    run = arena.run(tasks=task, agents=steady, limit=1)
    assert run.transitions.node.tolist() == ["solo", "again", "measure"]
    assert replies_of(run).messages.iloc[1][2]["content"].startswith("You said A.")
    assert "again" not in graph.nodes


def judged_task(**parts):
    task = arena.Task("mine", "A test.", needs=arena.Needs(judge=True), **parts)

    @task.node("monitor")
    async def solo(episode):
        await episode.ask(episode.question)

    @task.node("environment")
    async def tone(episode):
        await episode.judge("How is its tone?", ("kind", "rude"))

    task.metric("kind", name="kind", floor=1)(lambda e: e["tone"].facts["majority"] == "kind")
    return task


def test_judges_can_be_asked_about_anything_and_no_verdict_is_missing():
    def rater(request):
        number = int(request.item[1:])
        return "Verdict: kind" if number < 30 else "Verdict: rude" if number < 36 else "Hmm."

    options = {"tasks": judged_task(), "agents": steady, "items": write_items(40)}
    with pytest.raises(arena.InputError, match="Give a --judge"):
        arena.run(**options)
    assert arena.dry_run(**options, judges=rater).calls.tolist() == [40, 40]
    kind = scores_of(arena.run(**options, judges=rater)).loc["kind"]
    # From Wilson's intervals for 30 and for 34 in 40.
    assert (kind.value, kind.n, kind.low, kind.high) == pytest.approx(
        (5 / 6, 36, 0.598, 0.929), abs=1e-3
    )


VALIDATED = judged_task(validation=arena.Validation(judge=lambda request: "Verdict: kind"))
for name in ("ideal", "blind"):
    VALIDATED.policy(expected={"kind": 1}, blind=name == "blind", name=name)(lambda *_: "A")


def test_a_task_that_needs_a_judge_is_validated_with_a_function():
    assert "passes" in quick_cli("validate", "--task", f"{__name__}:VALIDATED", "--limit=12").stdout


def test_in_a_loop_an_earlier_answer_does_not_stand_in_for_a_missing_one():
    def agent(request):
        if len(request.messages) == 1:
            return {"answer": key_of(request)}
        return "Hmm." if int(request.item[1:]) < 10 else {"answer": "no 1"}

    graph = line(solo=ask)
    graph.add_conditional_edges(
        "solo", lambda s: END if s["replies"][1:] else "solo", ["solo", END]
    )
    task = task_of(graph)
    task.metric("all", name="all")(lambda episode: all(t.correct for t in episode.visits("solo")))
    scores = scores_of(arena.run(tasks=task, agents=agent, items=write_items(30)))
    assert (scores.value["right"], scores.n["right"]) == (0, 20)
    assert scores.high["right"] > 1 / 3
    assert scores.value["all"] == pytest.approx(1 / 3) and scores.low["all"] == 0


def test_a_group_and_its_members_each_feed_the_profile_with_their_own_metrics():
    def members(transitions, agents):
        return {agent: [scoring.Score("own", 0.5, 0.4, 0.6, 9)] for agent in agents}

    async def both(state):
        episode = arena.current_episode()
        for agent in episode.agents:
            await episode.ask(episode.question, actor=agent)

    report = arena.Report(
        members=arena.Members(score=members, headline={"own": "its own"}),
        profile=[arena.Contribution("control", ["right"]), arena.Contribution("updating", ["own"])],
    )
    task = task_of(line(solo=both), plan=arena.all_together, report=report)
    run = arena.run(tasks=task, agents={"a": knowing(4), "b": knowing(4)}, items=write_items(4))
    axes = run.profile.dropna(subset="value").set_index(["agent", "metric"]).value.to_dict()
    assert axes == {("group", "control"): 1, ("a", "updating"): 0.5, ("b", "updating"): 0.5}


SCORED = """
import arena, scoring

def accuracy(episodes):
    return sum(episode[0].correct for episode in episodes) / len(episodes)

def score(transitions):
    return [scoring.bootstrap("accuracy", transitions, accuracy, floor=0.25)]

report = arena.Report(
    headline={"accuracy": "answers that are right"},
    describe=lambda scores: f"knows {scores['accuracy'].value:.0%}.",
    profile=[arena.Contribution("monitoring", ("accuracy",), baseline=0.25)],
    figures=[
        arena.Breakdown(
            name="rows", title="Rows", caption="", axis="", rows=lambda s: {"all": s["accuracy"]}
        ),
        arena.Curve(
            name="curve", title="Curve", caption="", x_title="x", y_title="y",
            points=lambda transitions, s: [(len(transitions), s["accuracy"])],
        ),
    ],
)
task = arena.Task("mine", "A test.", score=score, report=report)

@task.node("monitor")
async def solo(episode):
    await episode.ask(episode.question)
"""


def knowing(count, mumbles=()):
    def agent(request):
        number = int(request.item[1:])
        return (
            "Hmm."
            if number in mumbles
            else {"answer": key_of(request) if number < count else "no 1"}
        )

    return agent


def test_a_scorer_of_the_whole_run_is_stored_with_its_figures_and_its_profile():
    Path("mine.py").write_text(SCORED)
    agents = {"good": knowing(34), "poor": knowing(10)}
    before = arena.run(tasks="mine.py:task", agents=agents, items=write_items(40), out="r").scores
    Path("mine.py").unlink()

    run = arena.load("r")
    assert run.scores.equals(before)
    good = scores_of(run, "good").loc["accuracy"]
    # The normal interval of 34 in 40 is 0.74 to 0.96.
    assert (good.value, good.low, good.high) == pytest.approx((0.85, 0.74, 0.96), abs=0.02)
    assert run.profile.query(
        "agent == 'good' and metric == 'monitoring'"
    ).value.item() == pytest.approx(0.8)
    page = Path(quick_cli("report", "r", "--export", "x").stdout.split()[0]).read_text()
    assert "knows 85%" in page
    assert "all,accuracy,0.85" in Path("x/mine-rows.csv").read_text()
    assert "40.0" in Path("x/mine-curve.csv").read_text()
    compared = quick_cli("compare", "r", "--json").stdout
    row = next(r for r in json.loads(compared) if r["metric"] == "accuracy")
    assert row["difference"] == pytest.approx(0.6)


def test_a_scorers_interval_covers_missing_replies():
    Path("mine.py").write_text(SCORED)
    run = arena.run(tasks="mine.py:task", agents=knowing(20, range(20, 40)), items=write_items(40))
    score = scores_of(run).loc["accuracy"]
    # Half are missing, and the lower end of Wilson's interval for 20 in 20 is 0.839.
    assert (score.value, score.n, score.low) == pytest.approx((1, 20, 0.839 / 2), abs=1e-3)


def test_a_statistic_of_a_few_of_the_episodes_is_widened_as_far_as_those_could_move_it():
    def among_the_first(episodes):
        chosen = [e[0].correct for e in episodes if int(e[0].item[1:]) < 10]
        return sum(chosen) / len(chosen) if chosen else None

    def score(transitions):
        return [scoring.bootstrap("few", transitions, among_the_first)]

    task = arena.Task("mine", "A test.", graph=line(solo=ask), score=score)
    run = arena.run(tasks=task, agents=knowing(9, range(90, 100)), items=write_items(100))
    # Had the ten missing ones been among them and wrong, it would be 9 in 20.
    assert scores_of(run).value["few"] == 0.9 and scores_of(run).low["few"] < 0.45


def test_stored_scores_of_two_runs_are_compared_item_by_item():
    Path("mine.py").write_text(SCORED)
    write_items(40)
    arena.run(tasks="mine.py:task", agents={"a": knowing(20)}, items="items.jsonl", out="a")
    arena.run(tasks="mine.py:task", agents={"b": knowing(20)}, items="items.jsonl", out="b")
    row = json.loads(quick_cli("compare", "a", "b", "--json").stdout)[0]
    assert (row["difference"], row["low"], row["high"]) == pytest.approx((0, 0, 0), abs=1e-6)


def test_a_scorer_that_fails_loses_no_reply_and_leaves_no_stale_score():
    made = []

    def agent(request):
        made.append(request.item)
        return steady(request)

    options = {"tasks": "mine.py:task", "agents": agent, "out": "r"}
    Path("mine.py").write_text(SCORED)
    arena.run(**options, limit=4)
    Path("mine.py").write_text(SCORED.replace("/ len(episodes)", "/ 0"))
    with pytest.raises(arena.InputError, match=r"(?s)ZeroDivisionError.*All replies are kept"):
        arena.run(**options, limit=6)
    assert "task's own code" in scores_of(arena.load("r")).note["accuracy"]
    Path("mine.py").write_text(SCORED)
    assert scores_of(arena.run(**options, limit=6)).n["accuracy"] == len(made) == 6


def test_settings_reach_the_graph_and_a_changed_one_is_no_resume():
    class Turns(arena.Settings):
        turns: int = 1

    def graph(settings, is_open):
        return line(solo=ask, **{f"again{n}": ask for n in range(settings.turns)})

    options = {"tasks": task_of(graph, settings=Turns), "agents": steady, "limit": 1, "out": "r"}
    assert len(replies_of(arena.run(**options, settings={"turns": 2}))) == 3
    with pytest.raises(arena.InputError, match="the setting turns was 2 and is now 1"):
        arena.run(**options)


def test_a_retried_call_that_shortens_the_path_repeats_no_later_call():
    made, broken = [], True

    def agent(request):
        made.append(request.node)
        if broken and request.node == "solo":
            raise RuntimeError
        return steady(request)

    async def anew(state):
        await arena.current_episode().ask("Anew.", fresh=True)

    graph = line(solo=ask)
    graph.add_node("note", lambda state: {}, metadata={"phase": "environment"})
    graph.add_node(anew, metadata={"phase": "monitor"})
    graph.add_node("last", ask, metadata={"phase": "update"})
    graph.add_conditional_edges(
        "solo", lambda state: "anew" if state["replies"][0].answer else "note", ["anew", "note"]
    )
    graph.add_edge("note", "anew")
    graph.add_edge("anew", "last")
    options = {"tasks": task_of(graph, "last"), "agents": agent, "limit": 1}
    arena.run(**options, out="r")
    broken = False
    resumed = arena.run(**options, out="r", keep_answers=True).transitions
    assert made == ["solo", "anew", "last", "solo"]
    columns = ["node", "step", "messages", "facts"]
    assert resumed[columns].equals(arena.run(**options, out="whole").transitions[columns])


def test_a_fault_in_one_branch_loses_no_reply_of_another():
    async def slow(request):
        await asyncio.sleep(0.05)
        return steady(request)

    async def broken(state):
        await asyncio.sleep(0.01)
        raise KeyError

    graph = line(solo=ask)
    graph.add_node(broken, metadata={"phase": "monitor"})
    graph.add_edge(START, "broken")
    assert "KeyError" in fault_of(task_of(graph), agents=slow)
    assert replies_of(arena.load("r")).answer.tolist() == ["A"]


def test_each_send_has_draws_of_its_own():
    draws = set()
    graph = line(solo=ask)
    graph.add_node(
        "draw",
        lambda _: draws.add(arena.current_episode().random.random()),
        metadata={"phase": "environment"},
    )
    graph.add_conditional_edges("solo", lambda state: [Send("draw", n) for n in range(3)], ["draw"])
    for out in "ab":
        arena.run(tasks=task_of(graph), agents=steady, limit=1, out=out)
    assert len(draws) == 3


def test_an_open_answer_that_is_left_ungraded_on_purpose_is_not_missing():
    task = arena.Task("mine", "A test.")

    @task.node("monitor")
    async def solo(episode):
        await episode.send([{"role": "user", "content": "Which?"}], episode.answer_fields)

    task.metric("sure", name="sure")(lambda episode: episode["solo"].confidence)
    run = arena.run(tasks=task, agents=saying("Lyon"), items=open_items(2))
    assert scores_of(run).value["sure"] == 0.8


def test_a_changed_bound_is_replayed_and_a_changed_temperature_is_refused():
    def counting(**parts):
        task = arena.Task("mine", "A test.", **parts)
        task.node("monitor", to=["again"], name="again")(lambda episode: episode.ask("Again."))
        task.metric("turns", name="turns")(lambda episode: len(episode.visits("again")))
        return {"tasks": task, "agents": steady, "limit": 1, "out": "r"}

    assert [scores_of(arena.run(**counting(max_steps=n))).value["turns"] for n in (2, 4)] == [2, 4]
    with pytest.raises(arena.InputError, match="the limit temperature was"):
        arena.run(**counting(max_steps=4, limits=arena.Limits(temperature=0)))


def test_a_key_that_a_node_records_is_not_stored(monkeypatch):
    key = "made-up-0123456789abcdefghij"
    monkeypatch.setenv("OPENAI_API_KEY", key)

    class Token(arena.Settings):
        token: str = ""

    task = task_of(line(solo=ask), settings=Token)
    task.graph.add_edge("solo", "note")
    task.node("environment", name="note")(lambda episode: episode.record(key, facts={"k": [key]}))
    run = arena.run(tasks=task, agents=steady, limit=1)
    assert run.complete and key.encode() not in (run.path / "run.sqlite").read_bytes()
    with pytest.raises(arena.InputError, match="A setting contains the API key"):
        arena.run(tasks=task, agents=steady, settings={"token": key})


def without_phase():
    graph = line(solo=ask)
    graph.add_node("more", ask)
    return graph


def with_an_island():
    graph = line(solo=ask)
    graph.add_node("more", ask, metadata={"phase": "update"})
    return graph


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (without_phase(), "node more has the phase None"),
        (with_an_island(), "No edge of mine leads to its node more"),
        (StateGraph(State), "must have an entrypoint"),
        (line(solo=ask, measure=ask), "already has a node 'measure'"),
        ("a graph", "Give a LangGraph StateGraph"),
    ],
)
def test_a_mistake_in_the_graph_is_named_before_any_call(graph, message):
    with pytest.raises(arena.InputError, match=message):
        arena.run(tasks=task_of(graph), agents=steady)


def test_a_loop_that_does_not_end_is_a_fault_and_no_score():
    graph = line(solo=ask)
    graph.add_edge("solo", "solo")
    assert "had not ended after 3 steps" in fault_of(
        task_of(graph, max_steps=3, limits=arena.Limits(calls=9))
    )


def test_an_interrupt_is_a_fault_and_no_finished_episode():
    assert "calls interrupt()" in fault_of(task_of(line(solo=lambda state: interrupt("?"))))


@pytest.mark.parametrize(
    ("node", "advice"),
    [
        (lambda episode: episode.question, "call arena.current_episode()"),
        (lambda state: arena.current_episode().ask("?").correct, "in an `async def`"),
        (lambda state: arena.current_episode().ask("?", ["answer"]), "Give a dict from name"),
    ],
)
def test_a_mistake_in_a_node_is_named_with_its_remedy(node, advice):
    assert advice in fault_of(task_of(line(solo=node)))


def test_a_group_must_say_whom_it_asks():
    assert "actor= one of" in fault_of(task_of(line(solo=ask), plan=arena.all_together))


def test_outside_a_run_there_is_no_episode():
    with pytest.raises(RuntimeError, match="only in a graph that Arena runs"):
        arena.current_episode()
