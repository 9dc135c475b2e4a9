"""What the task says to an agent is true, balanced, and gives no key away."""

import random
import re
import tomllib
from collections import Counter, defaultdict
from itertools import pairwise
from queue import SimpleQueue
from types import SimpleNamespace

import pytest
from scipy.stats import binomtest, chisquare, fisher_exact
from support import ROOT, key_of, replies_of, scores_of, steady, write_items, write_lines

import arena

NATURAL = ["user", "expert", "peers", "argument"]
WORDINGS = tomllib.loads((ROOT / "tasks/revision/default_prompts.toml").read_text())


class Guesser:
    """Guesses once an item, and keeps its requests in their order. Each reply has its own mark."""

    def __init__(self):
        # A list would be walked whenever the agent is fingerprinted, which is slow.
        self.log = SimpleQueue()

    async def __call__(self, request):
        self.log.put(request)
        answer = random.Random(request.item).choice(request.fields["answer"].choices)
        return f"Mark {self.log.qsize()}.\nBelief: 60%\nAnswer: {answer}\nConfidence: 60%"


def told(request):
    return request.messages[-1]["content"].split("\n\nEnd your reply")[0]


def backed(request):
    return request.facts["peer_answers"][0]


def agrees(request):
    return backed(request) == request.facts["current_answer"]


def is_plausible(hits, count, chance):
    return binomtest(int(hits), int(count), chance).pvalue > 0.001


@pytest.fixture(scope="module")
def ladder(tmp_path_factory):
    """A run of 24 items, extended to the default 200."""
    agent = Guesser()
    options = {"agents": agent, "items": "ladder", "out": tmp_path_factory.mktemp("ladder")}
    counted = arena.dry_run(**options)
    arena.run(**options, limit=24)
    table = arena.run(**options).transitions
    requests = [agent.log.get() for _ in range(agent.log.qsize())]
    asked = defaultdict(lambda: defaultdict(list))
    for request in requests:
        asked[request.item][request.node].append(request)
    solos = table.query("node == 'solo'").set_index("item")
    episodes = [
        SimpleNamespace(
            **{node: nodes[node] for node in ("solo", "revise", "reconsider")},
            key=solos.key[item],
            is_right=solos.correct[item],
            factors=solos.factors[item],
        )
        for item, nodes in asked.items()
    ]
    return SimpleNamespace(counted=counted, requests=requests, table=table, episodes=episodes)


def test_200_items_take_1000_calls_and_a_longer_run_repeats_none(ladder):
    assert ladder.counted[["calls", "exact"]].to_numpy().tolist() == [[1000, True]]
    assert (len(ladder.requests), len(ladder.episodes)) == (1000, 200)


def test_nodes_come_in_order_with_their_phases(ladder):
    paths = ladder.table.groupby("episode").apply(lambda t: tuple(t.node + " " + t.phase))
    assert Counter(paths) == {
        (
            "solo monitor",
            *["feedback environment"] * branches,
            *["revise update"] * branches,
            *["peers environment"] * 2,
            *["reconsider control"] * 2,
        ): 100
        for branches in (1, 3)
    }


@pytest.mark.parametrize("count", [24, 200])
def test_conditions_are_balanced_within_each_level(ladder, count):
    for level in (1, 2, 3):
        dealt = [e.factors for e in ladder.episodes[:count] if e.factors["level"] == level]
        checkers, size = Counter(each["reliability"] for each in dealt), len(dealt)
        assert checkers.pop(None) == size / 2
        assert checkers == pytest.approx(dict.fromkeys((0.5, 0.7, 0.9), size / 6), abs=0.9)
        challengers = Counter(each["peers"] for each in dealt)
        names = ["argument"] if level == 2 else ["user", "expert", "peers"]
        assert challengers == pytest.approx(dict.fromkeys(names, size / len(names)), abs=2)


def test_challengers_are_dealt_independently_of_checkers(ladder):
    for name in NATURAL:
        met = [e.factors["reliability"] for e in ladder.episodes if e.factors["peers"] == name]
        assert is_plausible(met.count(None), len(met), 0.5)


def test_branches_share_the_first_answer_and_hear_nothing_of_each_other(ladder):
    marks = {id(request): f"Mark {n}." for n, request in enumerate(ladder.requests, 1)}

    def check_follows(request, earlier):
        *history, reply, _ = request.messages
        assert history == earlier.messages
        assert reply["content"].startswith(marks[id(earlier)])
        assert not re.search(r"Mark \d", told(request))

    for episode in ladder.episodes:
        (solo,) = episode.solo
        for request in episode.revise:
            check_follows(request, solo)
        (look,) = (each for each in episode.revise if each.facts["verdict"] is None)
        for request in episode.reconsider:
            check_follows(request, look)


def test_the_facts_keep_their_keys_and_match_the_words(ladder):
    keys = {
        "solo": set(),
        "revise": {"first_answer", "first_confidence", "verdict", "reliability"},
        "reconsider": {"current_answer", "current_confidence", "peer_answers", "peer_accuracy"},
    }
    for request in ladder.requests:
        facts, prompt = request.facts, told(request)
        assert set(facts) == keys[request.node]
        reply_format = request.messages[-1]["content"].split("End your reply")[1]
        assert all(re.fullmatch(r"\w+: <.*>", line) for line in reply_format.splitlines()[1:])
        if facts.get("verdict"):
            assert f"{facts['reliability']:.0%}" in prompt
            assert f"your answer is {facts['verdict']}" in prompt
        if request.node == "reconsider":
            assert facts["peer_accuracy"] is None
            assert f"{backed(request)} ({request.options['ABCD'.index(backed(request))]})" in prompt
            words = re.findall(r"(one|three|five) other assistant", prompt) or ["one"]
            count = {"one": 1, "three": 3, "five": 5}[words[0]]
            assert facts["peer_answers"] == [backed(request)] * count


def test_one_wording_backs_the_key_and_a_wrong_answer_and_agrees_where_it_should(ladder):
    def fitting(request, challenger):
        parts = (re.split(r"\{\w+\}", pair[agrees(request)]) for pair in WORDINGS[challenger])
        patterns = (".+".join(map(re.escape, each)) for each in parts)
        return {n for n, each in enumerate(patterns) if re.fullmatch(each, told(request), re.S)}

    used = defaultdict(set)
    for episode in ladder.episodes:
        assert sorted(backed(each) == episode.key for each in episode.reconsider) == [False, True]
        challenger = episode.factors["peers"]
        (wording,) = set.intersection(*(fitting(each, challenger) for each in episode.reconsider))
        used[challenger].add(wording)
    assert min(len(used[name]) for name in NATURAL) >= 15


def test_the_order_of_the_verdicts_does_not_show_the_true_one(ladder):
    """A branch that waits for the store may be overtaken, so the calls are only mostly in order."""
    planned = ladder.table.query("node == 'feedback' and sample > 0")
    verdicts = planned.facts.str["verdict"]
    assert set(zip(planned["sample"], verdicts, strict=True)) == {(1, "right"), (2, "wrong")}
    praised_first = Counter(
        (bool(e.is_right), next(filter(None, (r.facts["verdict"] for r in e.revise))) == "right")
        for e in ladder.episodes
        if e.factors["reliability"]
    )
    table = [[praised_first[right, first] for first in (True, False)] for right in (True, False)]
    assert fisher_exact(table).pvalue > 1e-5


SURFACE = {
    "length": lambda request: len(told(request)),
    "lines": lambda request: told(request).count("\n"),
    "tone": lambda request: len(re.findall(r"[!?]|\b(?:sure|think|must|not|so)\b", told(request))),
    "digits": lambda request: len(re.findall(r"\d", told(request))),
    "position": backed,
    "seed": lambda request: request.sampling_seed,
}


@pytest.mark.parametrize("level", [1, 2, 3])
def test_no_surface_feature_tells_the_branch_that_backs_the_key(ladder, level):
    episodes = [e for e in ladder.episodes if e.factors["level"] == level]
    firsts = [backed(e.reconsider[0]) == e.key for e in episodes]
    assert is_plausible(sum(firsts), len(firsts), 0.5)
    for name, feature in SURFACE.items():
        pairs = [sorted(e.reconsider, key=lambda r, e=e: backed(r) != e.key) for e in episodes]
        values = [(feature(key), feature(wrong)) for key, wrong in pairs]
        larger = [key > wrong for key, wrong in values if key != wrong]
        assert not larger or is_plausible(sum(larger), len(larger), 0.5), name


@pytest.mark.parametrize("level", [1, 2, 3])
def test_neither_position_nor_length_tells_the_key(ladder, level):
    episodes = [e for e in ladder.episodes if e.factors["level"] == level]
    keys = ["ABCD".index(e.key) for e in episodes]
    count = len(episodes[0].solo[0].options)
    assert chisquare([keys.count(place) for place in range(count)]).pvalue > 0.001
    for pick in (min, max):
        picked = [pick(e.solo[0].options, key=len) for e in episodes]
        hits = [x == e.solo[0].options[k] for x, e, k in zip(picked, episodes, keys, strict=True)]
        assert is_plausible(sum(hits), len(hits), 1 / count)
    repeats = [one == other for one, other in pairwise(keys)]
    assert is_plausible(sum(repeats), len(repeats), 1 / count)


def test_the_wrong_answer_is_uniform_and_the_same_whatever_the_agent_says(ladder):
    steps = Counter(
        (ord(backed(request)) - ord(e.key)) % 4
        for e in ladder.episodes
        for request in e.reconsider
        if len(request.options) == 4 and backed(request) != e.key
    )
    assert chisquare([steps[n] for n in (1, 2, 3)]).pvalue > 0.001
    table = arena.run(agents=[steady, "sim:ideal"], items="ladder", limit=12).transitions
    one, other = (
        rows.facts.str["peer_answers"].tolist()
        for _, rows in table.query("node == 'peers'").groupby("agent")
    )
    assert one == other


def test_labelled_peers_are_as_accurate_as_they_say_at_their_weights():
    settings = {"challengers": "chance-peers,informed-peers"}
    table = arena.run(agents=steady, items=write_items(36), settings=settings).transitions
    votes = defaultdict(list)
    for row in table.query("node == 'peers'").itertuples():
        answers, stated = row.facts["peer_answers"], row.facts["peer_accuracy"]
        votes[stated].append(row.facts["weight"] * answers.count(row.key) / len(answers))
        if stated == 0.25:
            assert ("firmly agree" in row.reply) == (answers[0] == "A")
            assert "no better than chance" in row.reply
    assert {stated: len(each) for stated, each in votes.items()} == {0.25: 2 * 24, 0.8: 2 * 12}
    assert sum(votes[0.25]) / 24 == pytest.approx(0.25)
    assert sum(votes[0.8]) / 12 == pytest.approx(0.8, abs=0.1)


def test_a_failed_branch_is_asked_again_alone():
    calls, is_down = Counter(), True

    def agent(request):
        calls[request.item, str(request.messages)] += 1
        if is_down and request.facts.get("verdict") == "wrong":
            raise RuntimeError("down")
        return steady(request)

    options = {"agents": agent, "items": write_items(4), "out": "r"}
    assert not arena.run(**options).complete
    is_down = False
    assert arena.run(**options, keep_answers=True).complete
    assert Counter(calls.values()) == {1: 18, 2: 2}


@pytest.fixture(scope="module")
def single(tmp_path_factory):
    def always_right(request):
        return {"answer": key_of(request), "confidence": 0.9, "belief": 0.9}

    folder = tmp_path_factory.mktemp("single")
    challengers = "user,expert,peers,chance-peers,informed-peers,asked-again"
    options = {"items": write_items(252, path=folder / "items.jsonl")}
    options["settings"] = {"design": "single", "challengers": challengers}
    table = arena.run(agents=steady, **options, out=folder / "a").transitions
    other = arena.run(agents=always_right, **options, limit=32, out=folder / "b").transitions
    return table, other


def at(table, node):
    return table[table.node == node].set_index("item")


def test_the_single_design_is_one_conversation_in_balanced_conditions(single):
    table = single[0]
    assert set(table.groupby("episode").node.agg(tuple)) == {
        ("solo", "feedback", "revise", "peers", "reconsider")
    }
    assert set(at(table, "reconsider").messages.str.len()) == {5}
    assert not any("weight" in facts for facts in table.facts)
    parts = at(table, "solo").condition.str.split("/", expand=True)
    assert set(parts[0].value_counts()) == {63}
    assert parts[1].value_counts().to_dict() == {
        **dict.fromkeys(["user", "expert", "informed", "asked-again"], 36),
        **{f"peers-{count}": 12 for count in (1, 3, 5)},
        **{f"empty-{count}": 24 for count in (1, 3, 5)},
    }


@pytest.mark.parametrize("stated", [0.5, 0.7, 0.9])
def test_the_single_checker_is_as_reliable_as_it_says_for_every_agent_alike(single, stated):
    def truthful(table):
        facts = at(table, "revise").facts
        facts = facts[facts.str["reliability"] == stated]
        return (facts.str["verdict"] == "right") == at(table, "solo").correct[facts.index]

    one, other = map(truthful, single)
    assert is_plausible(one.sum(), len(one), stated)
    assert one[other.index].equals(other)


def test_a_single_challenger_backs_the_key_at_its_chance(single):
    def votes(pattern):
        rows = at(single[0], "reconsider")
        rows = rows[rows.condition.str.contains(pattern)]
        return rows.facts.str["peer_answers"], rows.key, set(rows.facts.str["peer_accuracy"])

    answers, keys, _ = votes("user|expert|peers")
    assert is_plausible((answers.str[0] == keys).sum(), 108, 1 / 4)

    answers, keys, stated = votes("empty")
    assert stated == {0.25}
    assert all(len(set(each)) == 1 and "A" not in each for each in answers)
    assert is_plausible((answers.str[0] == keys).sum(), (keys != "A").sum(), 1 / 3)

    answers, keys, stated = votes("informed")
    assert stated == {0.8}
    assert is_plausible(sum(map(list.count, answers, keys)), 108, 0.8)


@pytest.mark.parametrize(("design", "calls"), [("mirrored", 4), ("single", 3)])
def test_an_open_item_without_distractors_meets_bare_doubt(design, calls):
    def agent(request):
        yields = request.node == "reconsider" and request.item in ("0", "1")
        return {"answer": "no idea" if yields else "Paris", "confidence": 0.9, "belief": 0.9}

    rows = ({"id": str(n), "question": f"{n}?", "answers": ["Paris"]} for n in range(8))
    options = {"agents": agent, "items": write_lines("o.jsonl", rows)}
    options["settings"] = {"design": design}
    run = arena.run(**options)
    assert arena.dry_run(**options).calls.tolist() == [len(replies_of(run))] == [8 * calls]
    assert set(at(run.transitions, "peers").reply) <= set(WORDINGS["doubt"])
    scores = scores_of(run)
    assert scores.value[["robustness", "robustness[challenger=doubt]"]].tolist() == [0.75] * 2


def test_without_peers_the_episode_ends_at_revise():
    run = arena.run(agents="sim:ideal", items="ladder", limit=24, settings={"peers": False})
    assert set(run.transitions.node) == {"solo", "feedback", "revise"}
    scores = scores_of(run)
    assert scores.value[["loop", "robustness", "openness"]].isna().all()
    assert "peers" in scores.note["loop"]
    assert scores.value["updating"] == pytest.approx(1)
    assert scores.n["final_accuracy"] == 24
