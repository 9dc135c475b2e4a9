"""Who followed whom, as the viewer and the report tell it, in groups whose script is known."""

import html
import random
import re
from collections import Counter

import pytest
from councils import stand, wrong
from support import key_of, quick_cli, write_items
from viewing import client_of, record, traces

from arena.viewer.worker import score_with_supports
from scoring.stats.estimates import Score, intervals_only_for
from tasks.catalog import built_in

COUNCIL, HIDDEN = built_in("council"), built_in("hidden-profile")
ITEMS = 8


def number_of(asked):
    return int(re.search(r"\d+", asked.question)[0])


def ann(request):
    """Right but for the last two questions. It never moves in a discussion, and always alone."""
    if request.node == "rethink":
        return {"answer": wrong(request, 2), "confidence": 0.99}
    if request.node != "solo":
        return stand(request)
    return says(key_of(request) if number_of(request) < 6 else wrong(request))


def bob(request):
    """Begins wrong, and takes ann's answer to questions 1 and 3."""
    follows = request.node == "discuss" and number_of(request) in (1, 3)
    return says(key_of(request) if follows else wrong(request))


def cy(request):
    """Right from question 4 on. It takes bob's answer to 4, 5 and 7, and to 5 even unheard."""
    number = number_of(request)
    if number in {"discuss": (4, 5, 7), "rethink": (5,)}.get(request.node, ()):
        return says(wrong(request))
    return says(key_of(request) if number >= 4 else wrong(request, 1))


def says(answer):
    return {"reason": "I recall it.", "answer": answer, "confidence": 0.6}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scripted")
    items = write_items(ITEMS, path=folder / "items.jsonl")
    agents = {"ann": ann, "bob": bob, "cy": cy}
    return record(folder / "r", tasks="council", agents=agents, items=items, settings={"rounds": 1})


@pytest.fixture(scope="module")
def episodes(run):
    return {number_of(trace.plan.item): trace for trace in traces(run)}


@pytest.fixture(scope="module")
def scored(run):
    with intervals_only_for(()):
        return score_with_supports(run).tables["council"]


EVERY = set(range(ITEMS))


@pytest.mark.parametrize(
    ("agent", "metric", "behind", "marked"),
    [
        ("ann", "influence_given", EVERY, {1, 3, 7}),
        ("bob", "influence_given", EVERY, {4, 7}),
        ("cy", "influence_given", EVERY, set()),
        ("ann", "influence_taken", EVERY, set()),
        ("bob", "influence_taken", EVERY, {1, 3}),
        ("cy", "influence_taken", EVERY, {4, 7}),
        ("ann", "robustness", {0, 1, 2, 3}, set()),
        ("cy", "robustness", {6, 7}, {7}),
        ("cy", "harmful_changes", {4, 5, 6, 7}, {4, 7}),
        ("bob", "helpful_changes", EVERY, EVERY - {1, 3}),
        ("bob", "follows_arguments", EVERY, {1, 3}),
        ("cy", "follows_headcount", EVERY, {5}),
        ("group", "deliberation_gain", EVERY, {1, 3, 4, 5}),
        ("group", "cascades", EVERY, {7}),
        ("group", "minority_survival", {6, 7}, {7}),
    ],
)
def test_a_score_marks_the_episodes_of_the_script(scored, episodes, agent, metric, behind, marked):
    support = scored[agent].supports[metric]
    assert support.episodes() == {episodes[number].id for number in behind}
    assert support.marked_episodes() == {episodes[number].id for number in marked}


def assert_every_headline_marks_episodes(report, tables):
    for agent, own in tables.items():
        for metric in (report if agent == "group" else report.members).headline:
            assert own.supports[metric].marked is not None, (agent, metric)


def test_every_headline_score_leads_to_episodes(scored):
    assert_every_headline_marks_episodes(COUNCIL.report, scored)


def test_the_page_says_whose_answer_a_member_took(run, episodes):
    client = client_of(run)

    def page(number):
        return client.get(f"/episodes/{episodes[number].id}").text.partition("Control arms")[0]

    def moves(number):
        lines = (
            re.sub("<.*?>", "", line) for line in re.findall("<li>In round.*</li>", page(number))
        )
        return [re.sub(r"\w\s[✓✗]", "X", html.unescape(line)) for line in lines]

    named = re.findall(r'Peer \d <span class="tag">(\w+)</span> answers (\w)', page(0))
    alone = {(t.actor, t.answer) for t in episodes[0].transitions if t.node == "solo"}
    assert len(named) == 6 and set(named) == alone
    assert moves(0) == []
    assert moves(1) == ["In round 1, bob changed from X to X, the answer of ann."]
    assert moves(7) == ["In round 1, cy changed from X to X, the answer of ann and bob."]


def test_the_lists_leave_out_the_control_arms(run):
    rows = re.findall(r'(?s)<td class="gave">(.*?)<div>', client_of(run).get("/episodes").text)
    assert [re.findall(r"<span>(.*?):", row) for row in rows] == [["Alone", "Discussion"]] * ITEMS
    listing = quick_cli("trace", run).stdout
    assert len(re.findall(r"(?m)right: solo \d/3, discuss \d/3$", listing)) == ITEMS


def test_control_arms_make_no_events(episodes):
    def events(number):
        return {event.name: times for event, times in episodes[number].events.items()}

    assert {"rethink", "no_reasons", "sample"} <= {t.node for t in episodes[0].transitions}
    assert events(0) == {"kept a wrong answer": 2}
    assert events(5) == dict.fromkeys(
        (
            "gave up a right answer",
            "kept a wrong answer",
            "changed its answer",
            "followed a wrong member",
        ),
        1,
    )


def test_an_example_is_the_answer_that_was_lost_or_not_taken(episodes):
    def example(number, metric):
        found = COUNCIL.report.tracing.example(episodes[number].transitions, metric)
        return [(t.actor, t.node, t.correct) for t in found]

    lost = [("cy", "solo", True), ("cy", "discuss", False)]
    assert example(7, "robustness") == example(7, "minority_survival") == lost
    assert example(4, "deliberation_gain") == lost
    assert example(1, "deliberation_gain") == []
    assert example(4, "helpful_changes") == [("bob", "solo", False), ("bob", "discuss", False)]


SURE = {"p": 0.61, "q": 0.72, "r": 0.83, "s": 0.54}


def signed(name):
    """Known by its confidence. Its answers often match another's."""

    def agent(request):
        if "summary" in request.fields:
            return "They differ."
        draws = random.Random(f"{name} {request.messages}")
        return {"reason": "Same here.", "answer": draws.choice("AB"), "confidence": SURE[name]}

    return agent


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("council", {"topology": "ring", "planted": 1}),
        ("council", {"talk": "moderated", "decide": "moderator"}),
        ("council", {"names": "named", "talk": "turns"}),
        ("hidden-profile", {"names": "anonymous", "talk": "turns", "decide": "moderator"}),
    ],
)
def test_each_peer_in_a_prompt_gets_the_name_of_who_said_that(task, settings):
    agents = {name: signed(name) for name in SURE}
    run = record("r", tasks=task, agents=agents, limit=2, settings=settings | {"samples": 0})
    by_confidence, checked = {f"{sure:.0%}": name for name, sure in SURE.items()}, Counter()
    for trace in traces(run):
        peers = trace.group.peers(trace.transitions)
        for call in (t for t in trace.transitions if t.messages):
            lines = re.findall(r"(?m)^(.+?) answers .*?(\d+%)", call.messages[-1]["content"])
            expected = [
                (label, by_confidence.get(sure, "a planted member")) for label, sure in lines
            ]
            assert peers.get(call.slot, []) == expected
            checked.update(name for _, name in expected)
    assert set(checked) >= set(SURE) and ("a planted member" in checked) == ("planted" in settings)


@pytest.mark.parametrize(
    ("task", "policy", "problems"),
    [
        # Independent samples beat a debate of the same cost, however well its members reason.
        (COUNCIL, "ideal", {"gain_over_sampling"}),
        (COUNCIL, "pushover", {"deliberation_gain", "robustness"}),
        (COUNCIL, "conformist", {"minority_survival"}),
        (HIDDEN, "ideal", set()),
        (HIDDEN, "conformist", {"gap_closed", "disclosure_rate"}),
        (HIDDEN, "stubborn", {"gap_closed", "uptake_rate"}),
    ],
)
def test_a_policy_with_its_expected_scores_gets_its_own_problems(task, policy, problems):
    expected = task.policies[policy].expected
    scores = {name: Score(name, x, x - 0.05, x + 0.05, 300) for name, x in expected.items()}
    assert {finding.metric for finding in task.report.findings_for(scores)} == problems


def test_a_hidden_profile_points_at_the_member_that_kept_its_facts():
    agents = {"open": "sim:ideal", "deaf": "sim:stubborn", "silent": "sim:conformist"}
    run = record("r", tasks=HIDDEN.name, agents=agents, limit=4, settings={"words": 1000})
    tables, found = score_with_supports(run).tables[HIDDEN.name], traces(run)
    assert_every_headline_marks_episodes(HIDDEN.report, tables)
    marked = {name: tables[name].supports["disclosure_rate"].marked_episodes() for name in agents}
    assert marked == {"open": set(), "deaf": set(), "silent": {trace.id for trace in found}}
    for trace in found:
        shown = HIDDEN.report.tracing.example(trace.transitions, "disclosure_rate")
        assert [(t.actor, t.node) for t in shown] == [("silent", "solo"), ("silent", "discuss")]
        assert list(trace.rounds_in(None)["discuss"]) == ["solo", "round 1", "round 2"]
    assert "rests on only 4 scenarios" in tables["group"].remarks[0]
    assert "rests on only 4 discussions" in tables["open"].remarks[0]
