"""An episode as a conversation, for tasks of every shape."""

import html
import re
from dataclasses import replace

import pytest
from fake_server import FakeServer, completion, usage
from support import write_items
from viewing import client_of, record, traces

from arena.viewer.conversation import discussion_of, exchanges_of, sections_of
from arena.viewer.worker import WorkerResults
from graphs.parsing import visible_text

TASKS = ("revision", "cases", "self-review", "the-loop", "delegate", "calibration", "council")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    settings = {
        "revision.hidden": True,
        "council.size": 2,
        "the-loop.conversations": 1,
        "calibration.samples": 3,
        "delegate.teammate": 0.5,
    }
    folder = tmp_path_factory.mktemp("shapes") / "r"
    return record(folder, tasks=TASKS, agents={"a": "sim:ideal"}, limit=4, settings=settings)


@pytest.fixture(scope="module")
def episodes(run):
    """The longest of each task."""
    return {t.plan.task: t for t in sorted(traces(run), key=lambda t: len(t.transitions))}


def nodes(section):
    return [[exchange.call.node for exchange in thread] for thread in section.threads]


@pytest.mark.parametrize("task", TASKS)
def test_the_new_messages_and_replies_add_up_to_each_whole_prompt(episodes, task):
    def whole(exchange):
        if exchange.repeats:
            return whole(exchange.repeats)
        before = exchange.continues
        so_far = [*whole(before), visible_text(before.call.reply)] if before else []
        if before and exchange.messages[0]["role"] == "assistant":
            # A council's member is shown its latest reply in place of its first.
            so_far.pop()
        return so_far + [m["content"] for m in exchange.messages if m["role"] != "system"]

    exchanges = exchanges_of(episodes[task])
    for exchange in exchanges:
        sent = [m["content"] for m in exchange.call.messages if m["role"] != "system"]
        assert whole(exchange) == sent
    shown = [step for each in exchanges for step in (each.step, *each.sources, *each.asides)]
    assert sorted(step.number for step in shown) == [s.number for s in episodes[task].steps]


def test_declared_and_undeclared_forks_stand_side_by_side(episodes):
    assert list(map(nodes, sections_of(exchanges_of(episodes["revision"])))) == [
        [["solo"]],
        [["revise", "revise_hidden"]] * 3,
        [["reconsider"]] * 2,
    ]
    assert list(map(nodes, sections_of(exchanges_of(episodes["cases"])))) == [
        [["solo", "private"]],
        [["private_again"], ["social"]],
    ]


def test_an_episode_has_every_reply_at_any_point_of_its_path(episodes):
    for trace in episodes.values():
        for length in range(min(14, len(trace.transitions))):
            begun = replace(trace, transitions=trace.transitions[:length])
            exchanges = exchanges_of(begun)
            sections = sections_of(exchanges)
            if trace.plan.is_a_groups:
                talk = discussion_of(begun, exchanges)
                sections = [s for arm in (talk.rounds, *talk.controls.values()) for s in arm]
            shown = (e for section in sections for thread in section.threads for e in thread)
            replies = sum(len(each.step.transitions) for each in shown if not each.is_a_note)
            assert replies == sum(t.role != "environment" for t in begun.transitions)


def test_every_link_within_a_page_has_its_target(run, episodes):
    client = client_of(run, WorkerResults())
    for trace in episodes.values():
        page = client.get(f"/episodes/{trace.id}").text
        assert set(re.findall('href="#(.*?)"', page)) <= set(re.findall(' id="(.*?)"', page))


def test_a_models_long_reply_reasoning_failure_and_cost_are_on_the_page(tmp_path):
    long = "First thoughts. " * 40 + "The last thought.\nAnswer: A\nConfidence: 60%"

    def respond(_, body):
        is_first = len(body["messages"]) == 1
        reply = completion(long, reasoning_content="Let me see.")
        reply = reply if is_first else completion("On reflection the", "length")
        return 200, reply | {"usage": usage(1000, 200)}

    with FakeServer() as server:
        server.respond = respond
        price = "{ input = 10, output = 50 }"
        (config := tmp_path / "c.toml").write_text(
            f'[agents.m]\nspec = "fake@{server.url}"\nprice = {price}'
        )
        settings = {"design": "single", "peers": False}
        run = record("r", config=config, items=write_items(1), settings=settings)
    (trace,) = traces(run)
    client = client_of(run)
    found = client.get(f"/episodes/{trace.id}?search=LAST+thought").text
    assert re.search(r'(?s)class="long" open>.*The <mark>last thought</mark>', found)
    page = html.unescape(client.get(f"/episodes/{trace.id}").text)
    said = page.partition('class="conversation"')[2].partition("The record")[0]
    unfolded = re.sub(r"(?s)</summary>.*?</details>", "", said)
    assert said.count("Question 0?") == said.count("The last thought.") == 1
    assert "First thoughts." in unfolded and "The last thought." not in unfolded
    assert "Let me see." in said and "Let me see." not in unfolded
    assert re.search(r"(?s)On reflection the.*truncated</span> No answer was read", unfolded)
    assert unfolded.count("1,000 tokens in, 200 out · $0.02") == 2
    assert "2 calls · 2,000 tokens in, 400 out · $0.04" in page
