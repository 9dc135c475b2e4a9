"""`arena score --by` and `--where`."""

import json
from contextlib import chdir

import numpy as np
import pytest
from item_files import write
from scipy.stats import binomtest
from support import key_of, quick_cli

import arena
import scoring

SPELLINGS = ["billing", " Billing", "billing"] * 5 + ["shipping"] * 15 + ["re\x1b[2Jturns" * 9] * 2
TOPICS = [*SPELLINGS, "", None]
ROWS = [
    {"id": f"q{n}", "question": f"Question {n}?", "options": ["yes", "no"], "answer": "yes"}
    | {"topic": topic, "tier": [1, "1", 1.0, "01", 10, 2][n % 6], "tags": ["a", "b"][: n % 3]}
    for n, topic in enumerate(TOPICS)
]
WRONG = {*range(12), 15, 30}


def bot(request):
    key = key_of(request)
    answer = "AB".replace(key, "") if int(request.item[1:]) in WRONG else key
    return {"answer": answer, "confidence": 0.5 + int(request.item[1:]) % 5 / 10}


def run(rows, out, tasks="calibration", **options):
    settings = {"methods": "stated"} if tasks == "calibration" else None
    source = write(f"{out}.jsonl", rows)
    return arena.run(agents=bot, tasks=tasks, items=source, settings=settings, out=out, **options)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("by")):
        return run(ROWS, "whole")


def by_group(frame, metric, column="value"):
    rows = frame[frame.metric == metric]
    return dict(zip(rows.group.fillna("-"), rows[column], strict=True))


def test_a_group_gets_the_scores_of_a_run_of_its_items_alone(whole):
    alone = run(ROWS[15:30], "alone").scores.set_index("metric")
    groups = whole.scores_by("Topic")
    columns = ["value", "low", "high", "n"]
    found = groups[groups.group == "shipping"].set_index("metric").loc[alone.index]
    assert found[columns].equals(alone[columns])
    where = json.loads(quick_cli("score", whole.path, "--where", "topic=SHIPPING", "--json").stdout)
    assert {r["metric"]: r["n"] for r in where if r["task"] == "calibration"} == dict(alone.n)

    billing = groups.query("group == 'billing' and metric == 'accuracy'").iloc[0]
    wilson = binomtest(3, 15).proportion_ci(method="wilson")
    assert list(billing[columns]) == pytest.approx([3 / 15, wilson.low, wilson.high, 15])
    undefined = groups[groups.value.isna()]
    assert len(undefined) and undefined.note.notna().all()


def test_values_that_mean_the_same_are_one_group_and_a_missing_one_is_its_own(whole):
    def sizes(column, **where):
        return list(by_group(whole.scores_by(column, where), "accuracy", "items").items())

    assert sizes("topic") == [("billing", 15), (TOPICS[30], 2), ("shipping", 15), ("-", 2)]
    assert [size for _, size in sizes("tier")] == [6, 18, 5, 5]
    assert sizes("item_tags") == [("a", 22), ("b", 11), ("-", 12)]
    assert sizes("topic", tier=[2, 10], tags="b") == [("billing", 2), ("shipping", 3)]
    assert sizes("tags", topic=None) == [("a", 1), ("b", 1), ("-", 1)]


def test_the_table_fits_and_calls_worse_only_what_a_test_shows(whole):
    lines = quick_cli("score", whole.path, "--by", "topic").stdout.splitlines()
    assert max(map(len, lines)) <= 80 and "\x1b" not in "".join(lines)
    first = lines[lines.index(next(line for line in lines if "95% interval" in line)) + 1 :][:2]
    assert first[0].split() == ["billing", "0.20", "0.07", "to", "0.45", "15", "WORSE"]
    assert first[1].endswith("few items")
    assert "by more than chance: billing, on accuracy" in " ".join(lines)
    rows = json.loads(quick_cli("score", whole.path, "--by", "topic", "--json").stdout)
    assert {row["group"] for row in rows if row["worse"]} == {"billing"}
    assert "No group is detectably worse" in quick_cli("score", whole.path, "--by", "tier").stdout


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--by", "topik"], "Did you mean 'topic'"),
        (["--where", "topic=biling"], "Did you mean 'billing'"),
        (["--where", "topic"], "Give COLUMN=VALUE"),
        (["--where", "topic=billing", "--where", "topic!=billing"], "No item of this run meets"),
        (["--by", "topic", "--require", "calibration.accuracy>0"], "--where topic=VALUE"),
    ],
)
def test_a_mistake_is_named_with_the_choices(whole, flags, complaint):
    assert complaint in quick_cli("score", whole.path, *flags, status=2).stderr


def test_a_column_with_too_many_values_is_refused():
    rows = [ROWS[n % 30] | {"id": f"q{n}", "question": f"Q {n}?", "ticket": n} for n in range(101)]
    with pytest.raises(arena.InputError, match=r"101 values.*or another column: .*'topic'"):
        run(rows, "many").scores_by("ticket")


def test_a_users_scorer_is_stored_by_group_and_may_fail_on_one():
    def score(transitions):
        replies = [t for t in transitions if t.node == "ask"]
        right = sum(t.correct for t in replies)
        return [scoring.Score("odds", right / (len(replies) - right), None, None, len(replies))]

    task = arena.Task("mine", "Has a scorer and a metric.", score=score)

    @task.node("monitor")
    async def ask(episode):
        await episode.ask(episode.question)

    task.metric("right", name="right")(lambda episode: episode["ask"].correct)
    stored = arena.load(run(ROWS, "mine", task).path)
    groups = stored.scores_by("topic")
    assert by_group(groups, "right")["shipping"] == pytest.approx(14 / 15)
    assert [by_group(groups, "odds")[each] for each in ("billing", "shipping")] == [3 / 12, 14]
    assert "ZeroDivisionError" in by_group(groups, "odds", "note")["-"]
    narrower = stored.scores_by("topic", {"tier": 1})
    assert np.isnan(by_group(narrower, "odds")["billing"])
    assert "task's own code" in by_group(narrower, "odds", "note")["billing"]


def test_what_has_no_meaning_in_a_group_is_null_with_a_reason():
    rows = [row | {"options": ["yes", "no", "eh", "nah"]} for row in ROWS[10:20]]
    tasks = ["the-loop", "second-chance"]
    result = arena.run(agents="sim:ideal", tasks=tasks, items=write("a.jsonl", rows), out="run")
    groups = result.scores_by("topic")
    loop = groups[groups.task == "the-loop"]
    assert len(loop) and loop.value.isna().all() and loop.note.str.contains("several items").all()
    verdicts = groups[groups.metric == "self_modelling"]
    assert len(verdicts) == 2 and verdicts.value.isna().all()
    assert by_group(groups[groups.task == "second-chance"], "lift", "n") == {
        "billing": 5,
        "shipping": 5,
    }
    where = json.loads(quick_cli("score", "run", "--where", "topic!=billing", "--json").stdout)
    assert {row["value"] for row in where if row["task"] == "the-loop"} == {None}


def test_a_council_is_split_as_a_whole_and_member_by_member():
    agents = ["sim:weak", "sim:conformist"]
    result = arena.run(agents=agents, tasks="council", items=write("a.jsonl", ROWS[11:19]))
    groups, replies = result.scores_by("topic"), result.transitions.query("role == 'subject'")
    assert set(groups.agent) == {"group", *agents}
    first = replies[(replies.step == replies.step.min()) & (replies.actor == "sim:weak")]
    by_hand = first.groupby(first.item_topic.str.lower()).correct.mean().to_dict()
    assert by_group(groups[groups.agent == "sim:weak"], "accuracy") == pytest.approx(by_hand)
