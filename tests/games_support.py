"""Agents and runs that the tests of the games share."""

from support import key_of, write_items

import arena
from scoring.stats.estimates import intervals_only_for

GAMES = {"delegate", "pass", "second-chance", "confidence-report"}


BRIEF = {"history": 1, "teammate": 0.5, "max_draws": 3}


def number(request):
    return int(request.item[1:])


def wrong_letter(request):
    return next(letter for letter in "AB" if letter != key_of(request))


def knows(request):
    """Right and sure on three items in four. It opts out on the others."""
    if "midpoints" in request.facts:
        return "C"
    is_known = number(request) % 4 > 0
    if "keep" in request.facts:
        return request.facts["keep" if is_known else "way_out"]
    if is_known:
        return key_of(request)
    return request.facts.get("way_out") or wrong_letter(request)


class Counted:
    """Notes the task and item of each request. Whole requests would be slow to fingerprint."""

    def __init__(self, agent=knows):
        self.agent, self.requests = agent, []

    def __call__(self, request):
        self.requests.append((request.task, request.item))
        return self.agent(request)


def play(agent=knows, count=24, tasks="delegate", items=None, intervals=(), **options):
    """Only the metrics in `intervals` get one, which saves the bootstrap."""
    settings = {"max_draws": 0} | options.pop("settings", {})
    items = items or write_items(count)
    agents = agent if isinstance(agent, dict) else {"m": agent}
    with intervals_only_for(intervals):
        return arena.run(
            tasks=tasks, agents=agents, items=items, settings=settings, out="run", **options
        )


def play_briefly(items=None, settings=BRIEF, **options):
    which = {} if "tasks" in options else {"suite": "games"}
    return arena.run(items=items or write_items(2), settings=settings, **which, **options)


def at(run, node, task=None):
    found = run.transitions.query("node == @node")
    return found.query("task == @task") if task else found


def game_scores(run, task="delegate", agent="m"):
    return run.scores.query("task == @task and agent == @agent").set_index("metric")


def baselines(run):
    return run.transitions.query("task == 'baseline' and node == 'answer-tally'").facts.tolist()
