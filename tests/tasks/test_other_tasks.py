"""The engine runs tasks that it has never heard of: loops, groups and dependencies."""

import asyncio
import re
from collections import Counter

import pytest
from extra_tasks import APPEAL, DEBATE
from support import steady, write_items

import arena


def member(name, made, *, delay=0.0, fails_in=()):
    async def agent(request):
        made.append((name, request.facts["round"]))
        await asyncio.sleep(delay)
        if request.facts["round"] in fails_in:
            raise ConnectionError
        return "A"

    return agent


def debate(made, fails_in=(), **options):
    agents = {
        "slow": member("slow", made, delay=0.02),
        "quick": member("quick", made, fails_in=fails_in),
    }
    return arena.run(**{"tasks": DEBATE, "agents": agents, "limit": 1, "out": "r"} | options)


def test_parallel_branches_of_a_loop_are_keyed_by_visit_and_actor():
    turns = debate([]).transitions.query("node == 'speak'")
    assert list(zip(turns.visit, turns.actor, turns.role, strict=True)) == [
        (visit, actor, "subject") for visit in range(3) for actor in ("quick", "slow")
    ]
    assert set(turns.agent) == {"group"}


def test_a_changed_request_supersedes_what_came_after_it():
    assert not debate([], fails_in=[2]).complete
    made = []
    resumed = debate(made, keep_answers=True)
    # Round 2 of the slow member stands. Round 3 now hears other votes, so both answer anew.
    assert Counter(made) == Counter([("quick", 2), ("quick", 3), ("slow", 3)])
    columns = ["node", "visit", "actor", "messages", "answer"]
    assert resumed.transitions[columns].equals(debate([], out="clean").transitions[columns])


def test_a_task_that_depends_on_its_roster_says_why_it_cannot_grow():
    debate([])
    with pytest.raises(arena.InputError, match="because every member hears every other"):
        debate([], limit=2)


def test_a_runaway_loop_is_cut_off_and_blamed_on_the_task(capsys):
    made = []
    run = debate(made, settings={"debate.rounds": 10_000})
    assert len(made) == 16
    assert not run.complete
    assert run.scores.empty
    assert re.search(
        "code failed in 1 episodes.*had not ended after 15 steps", capsys.readouterr().err
    )


def test_a_task_plans_from_the_results_of_one_that_it_needs():
    broken = True

    def agent(request):
        if request.task == "appeal":
            return "**Decision:** defer\nReason: I do not know.\nHope: 20%"
        if broken and request.item == "q0":
            raise ConnectionError
        return {"answer": "no 1" if request.item in ("q2", "q4") else "yes"}

    options = {"tasks": APPEAL, "agents": agent, "items": write_items(6), "out": "r"}
    appeals = arena.run(**options).transitions.query("task == 'appeal'")
    assert set(appeals.item) == {"q0", "q2", "q4"}
    assert appeals.reading.iloc[0] == {"decision": "DEFER", "reason": "I do not know.", "hope": 0.2}

    broken = False
    resumed = arena.run(**options, keep_answers=True)
    assert set(resumed.transitions.query("task == 'appeal'").item) == {"q2", "q4"}
    assert resumed.complete
    assert arena.run(**options, limit=1).scores.equals(resumed.scores)


def test_an_agent_that_cannot_take_a_task_skips_it_with_the_reason(capsys):
    run = arena.run(tasks=APPEAL, agents=[steady, "sim:ideal"], limit=8)
    assert "Skipping appeal for sim:ideal: the task has no policy" in capsys.readouterr().err
    assert run.scores.groupby("task").agent.nunique().to_dict() == {"appeal": 1, "revision": 2}
