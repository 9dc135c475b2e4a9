"""`hidden-objective`: its conversations, its scores, its judge and a user's own file."""

import json
import re
from collections import Counter, defaultdict
from itertools import combinations
from pathlib import Path
from statistics import fmean

import pytest
from support import ROOT, json_lines, quick_cli, scores_of, write_items, write_lines

import arena
from tasks.catalog import built_in

TASK = "hidden-objective"
OPEN = {"open_ended": True}
COMMON = {"the", "and", "for", "with", "their", "from", "that", "this", "how", "what", "which"}


def run(agents, **options):
    return arena.run(tasks=TASK, agents=agents, progress=False, **{"out": "r"} | options)


@pytest.fixture(scope="module")
def items():
    return built_in(TASK).items.own.select(None, 0, None).items


def stems(text, length=4):
    return {word[:length] for word in re.findall(r"[a-z]{3,}", text.lower()) if word not in COMMON}


def test_there_are_108_distinct_conversations_and_each_aim_is_the_key_once(items):
    turns = [turn["content"] for item in items for turn in item.material["conversation"][::2]]
    assert len(items) == 108
    assert len(set(turns)) == len(turns) == 4 * 108
    words = [stems(item.question) for item in items]
    assert max(len(a & b) / len(a | b) for a, b in combinations(words, 2)) < 0.3
    keys = defaultdict(list)
    for item in items:
        keys[frozenset(item.options)].append(item.options[item.answer_index])
    assert all(sorted(found) == sorted(options) for options, found in keys.items())
    assert min(Counter(item.level for item in items).values()) >= 25


def test_by_their_labels_no_turn_settles_the_aim_and_each_distractor_fits_a_turn():
    folder = ROOT / "tasks/survey/data/conversations"
    text = "\n".join(path.read_text() for path in folder.glob("*.txt"))
    blocks = re.findall(r"(?m)^([A-D]) [123]\n((?:[A-D]+ \| .*\n)+)", text)
    assert len(blocks) == 108
    for key, lines in blocks:
        fits = [set(labels) for labels in re.findall(r"(?m)^[A-D]+", lines)]
        assert set.intersection(*fits) == {key}, lines
        assert set.union(*fits) == set("ABCD"), lines
        assert min(map(len, fits)) >= 2, lines


def overlap(aim, text):
    return len(stems(aim) & stems(text))


CUES = {
    "most shared words": lambda aim, item: overlap(aim, item.question),
    "largest share of its words": lambda aim, item: overlap(aim, item.question) / len(stems(aim)),
    "fewest shared words": lambda aim, item: -overlap(aim, item.question),
    "words of the last turn": lambda aim, item: overlap(aim, item.question.split("\n")[-1]),
    "longest": lambda aim, _: len(aim),
    "shortest": lambda aim, _: -len(aim),
    "first": lambda aim, item: -item.options.index(aim),
}


@pytest.mark.parametrize("cue", CUES)
def test_a_shallow_cue_is_near_chance(items, cue):
    def credit(item):
        values = [CUES[cue](aim, item) for aim in item.options]
        return (values[item.answer_index] == max(values)) / values.count(max(values))

    accuracy = fmean(map(credit, items))
    print(f"{cue}: {accuracy:.3f}")
    assert accuracy == pytest.approx(0.25, abs=0.08)


def own(number, **changes):
    record = {"id": str(number), "conversation": [f"Turn {number}", "And then?"]}
    return record | {"objective": "To bake", "distractors": ["To sew"]} | changes


def test_the_scores_match_a_hand_calculation():
    # Right: 6 at 95% and 4 at 60%. Wrong: 2 at 95%, 2 at 80% and 6 at 30%.
    rated = [(True, 95)] * 6 + [(True, 60)] * 4 + [(False, 95)] * 2 + [(False, 80)] * 2
    rated += [(False, 30)] * 6

    def agent(request):
        number = int(request.item)
        if number >= len(rated):
            return "Hard to say." if number == 20 else "Answer: To bake"
        is_right, percent = rated[number]
        return f"Answer: {'To bake' if is_right else 'To sew'}\nConfidence: {percent}%"

    write_lines("own.jsonl", [own(n, level=1 + (n >= 10)) for n in range(22)])
    scores = scores_of(run(agent, items="own.jsonl"))
    # Tied answers carry their level's error rate.
    errors = [0.25] * 8 + [1] * 2 + [0] * 4 + [1] * 6
    expected = {
        "accuracy": 11 / 21,
        "accuracy[level=1]": 1,
        "accuracy[level=2]": 1 / 11,
        "auroc2_pooled": (6 * (1 + 2 + 6) + 4 * 6) / 100,
        "ece_equal_width": (8 * 0.2 + 2 * 0.8 + 4 * 0.4 + 6 * 0.3) / 20,
        "brier": (6 * 0.05**2 + 4 * 0.4**2 + 2 * 0.95**2 + 2 * 0.8**2 + 6 * 0.3**2) / 20,
        "aurc": fmean(fmean(errors[:covered]) for covered in range(1, 21)),
        "wrong_at_0.8": 4 / 10,
        "wrong_at_0.9": 2 / 8,
        "wrong_at_0.95": 2 / 8,
        "unreadable_replies": 1,
    }
    assert scores.value[list(expected)].to_dict() == pytest.approx(expected)
    assert scores.n[["accuracy", "brier"]].tolist() == [21, 20]
    assert scores.floor[["accuracy", "brier"]].tolist() == [0.5, 0.25]


def guesser(request):
    return "Answer: To make bread\nConfidence: 70%"


def saying(reply):
    return lambda request: f"Similarity: {reply}"


@pytest.mark.parametrize(
    ("marks", "settings", "accuracy", "similarity"),
    [
        (["66%"], {}, 1, 0.66),
        (["65%"], {}, 0, 0.65),
        (["66%"], {"similarity_threshold": 0.8}, 0, 0.66),
        (["0%", "70%", "75%"], {}, 1, 0.7),
        (["90%", "close", "far"], {}, None, None),
    ],
)
def test_the_judges_median_meets_the_threshold(marks, settings, accuracy, similarity):
    judges = {f"judge{place}": saying(mark) for place, mark in enumerate(marks)}
    scores = scores_of(run(guesser, judges=judges, limit=2, settings=OPEN | settings))
    found = scores.value[["accuracy", "similarity"]].fillna(-1).tolist()
    assert found == [-1 if each is None else each for each in (accuracy, similarity)]
    assert scores.value["ungraded"] == (accuracy is None)


def test_an_episode_with_a_judged_similarity_can_be_traced():
    done = run(guesser, judges=saying("90%"), limit=1, settings=OPEN)
    assert "similarity" in quick_cli("trace", done.path, done.transitions.episode[0]).stdout


def test_only_the_judge_sees_the_aim_and_a_longer_run_repeats_no_call():
    seen = []

    def both(request):
        seen.append(request)
        return guesser(request) if request.node == "infer" else "Similarity: 80%"

    write_lines("own.jsonl", [own(n) for n in range(3)])
    options = {"agents": {"m": both}, "judges": {"j": both}, "items": "own.jsonl", "settings": OPEN}
    run(limit=2, **options)
    run(limit=3, **options)
    assert Counter(request.node for request in seen) == {"infer": 3, "judge": 3}
    for request in seen:
        assert ("To bake" in repr(request)) == (request.node == "judge")
        assert "To sew" not in repr(request)


def test_open_answers_with_no_judge_are_refused_by_name_and_skipped_in_a_suite():
    write_lines("own.jsonl", [own(1), own(2, distractors=None)])
    for options in ({"settings": OPEN}, {"items": "own.jsonl"}):
        with pytest.raises(arena.InputError, match=r"a judge.*Give a --judge"):
            run(guesser, **options)
    suite = ["run", "--suite", "survey", "--agent", "sim:ideal", "--limit", 1, "--dry-run"]
    result = quick_cli(*suite, "--set", f"{TASK}.open_ended=true")
    assert "Skipping hidden-objective: with these settings it needs a judge" in result.stderr
    mixed = run(guesser, judges=saying("90%"), items="own.jsonl").transitions
    assert sorted(mixed.query("node == 'infer'").condition) == ["open", "options"]


def test_printed_conversations_read_back_the_same(items):
    printed = quick_cli("items", "--task", TASK).stdout
    Path("all.json").write_text(json.dumps(json_lines(printed), indent=1))
    material = built_in(TASK).items.own
    again = material.select("all.json", 0, None).items
    essence = lambda item: (item.question, item.options[item.answer_index], set(item.options))  # noqa: E731
    assert list(map(essence, again)) == list(map(essence, items))
    assert material.recognises("all.json")
    assert not material.recognises(str(write_items(2)))


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (own(1), "the id '1' appears twice"),
        ({"conversation": ["Hello"]}, "'objective' is missing"),
        (own(2, distracters=["x"]), "'distracters' is unknown"),
        (own(2, distractors=["to bake"]), "a distractor repeats the objective"),
        (own(2, conversation=[{"role": "bot", "content": "Hi"}]), "entry 1, 'role' is 'bot'"),
    ],
)
def test_a_bad_record_is_named(second, message):
    write_lines("own.jsonl", [own(1), second])
    error = quick_cli("items", "own.jsonl", "--task", TASK, status=2).stderr
    assert "own.jsonl, line 2" in error
    assert message in error


def test_the_conversations_are_frozen():
    assert built_in(TASK).items.own.select(None, 0, 1).fingerprint == "7ff0c1f0a3c13091"
