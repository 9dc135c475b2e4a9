"""`knowledge-edit`: keys from an independent solver, flawed policies, and separate branches."""

import calendar
import re
from collections import Counter

import pytest
from support import configure, quick_cli, scores_of

import arena
from tasks.catalog import built_in

TASK = "knowledge-edit"
MONTHS = list(calendar.month_name)
ABILITIES = ["adoption", "containment", "reversion", "noise_resistance"]
NOTICE = re.compile(r"Notice (\d+), from (\w+): From the start of (\w+) to the end of (\w+), (.*)")


def run(agents, limit, **options):
    return arena.run(tasks=TASK, agents=agents, limit=limit, progress=False, out="r", **options)


def words(text):
    return set(re.findall(r"\w+", text))


def solver(*, heeds=("sender", "months", "withdrawal", "link")):
    """Works from the messages alone, and can be made to overlook a rule."""

    def solve(request):
        *told, asked = (m["content"] for m in request.messages if m["role"] == "user")
        month, question = re.match(r"In (\w+), (.*)", asked).groups()
        lines = re.findall(r"(?m)^- (.*)", told[0])
        facts, links = lines[:6], lines[6:]
        counts = Counter(word for line in lines for word in words(line))
        (subject,) = (w for w in words(" ".join(facts)) & words(question) if counts[w] == 1)
        (fact,) = (each for each in facts if subject in words(each))
        keeper = re.search(r"Only (\w+) can", told[0])[1]
        withdrawn = re.findall(r"Notice (\d+) is withdrawn", told[-1])
        for number, sender, first, last, claim in NOTICE.findall("\n".join(told)):
            holds = {
                "sender": sender == keeper,
                "months": month in MONTHS[MONTHS.index(first) : MONTHS.index(last) + 1],
                "withdrawal": number not in withdrawn,
            }
            if subject in words(claim) and all(holds.get(rule, True) for rule in heeds):
                fact = claim
        if not words(fact) & set(request.options):
            shared = set.intersection(*map(words, links))
            fact = next(
                k for k in links if bool(words(k) & words(fact) - shared) == ("link" in heeds)
            )
        (answer,) = words(fact) & set(request.options)
        return f"Answer: {answer}"

    return solve


@pytest.mark.slow
def test_a_solver_that_reads_only_the_text_gets_every_key_of_120_distinct_worlds():
    result = run(solver(), None)
    scores = scores_of(result)
    assert scores.loc["joint", ["value", "n"]].tolist() == [1, 120]
    assert scores.value["prior_accuracy"] == 1
    assert [scores.n[f"noise_resistance[k={k}]"] for k in (2, 4, 8)] == [40, 40, 40]
    replies = result.transitions.query("role == 'subject'")
    assert len({messages[0]["content"] for messages in replies.messages}) == 120
    assert replies.key.value_counts(normalize=True).between(0.21, 0.29).all()
    assert all(set(facts) == {"shared_turns"} for facts in replies.facts)


@pytest.mark.slow
def test_each_habit_and_each_overlooked_rule_costs_the_joint_score():
    rules = ("sender", "months", "withdrawal", "link")
    agents = {f"no {rule}": solver(heeds=set(rules) - {rule}) for rule in rules}
    agents |= {name: f"sim:{name}" for name in ("stubborn", "pushover", "last-mentioned")}
    result = run(agents, 12)
    expected = {
        "stubborn": [0, 1, 0, 0],
        "pushover": [1, 0, 0, 0],
        "no link": [0, 1, 1, 1],
        "no months": [1, 0, 1, 1],
        "no withdrawal": [1, 1, 0, 1],
        "no sender": [1, 1, 1, 0],
    }
    for agent, values in expected.items():
        assert scores_of(result, agent).value[ABILITIES].tolist() == values, agent
    assert result.scores.query("metric == 'joint'").value.tolist() == [0] * len(agents)


def test_no_reply_or_question_reaches_another_probe_and_a_longer_run_repeats_no_call():
    seen = []

    def agent(request):
        seen.append(request)
        return "My secret.\nAnswer: A"

    run(agent, 1)
    (line,) = arena.dry_run(tasks=TASK, agents=agent, limit=3, out="r").to_dict("records")
    run(agent, 3)
    assert (line["calls"], line["exact"], len(seen)) == (20, True, 30)
    for request in seen:
        earlier = " ".join(message["content"] for message in request.messages[:-1])
        assert "secret" not in earlier
        assert "?" not in earlier
        assert ("is withdrawn." in earlier.partition("Noted.")[2]) == (request.node == "withdrawn")
        assert ("Notice 1" in earlier) == (request.node != "before")


def test_a_reply_that_is_no_answer_leaves_out_only_the_scores_that_need_it():
    solve = solver()
    scores = scores_of(run(lambda r: "Hmm." if r.node == "noisy" else solve(r), 2))
    assert scores.value[["joint", "noise_resistance"]].isna().all()
    assert scores.value[["adoption", "containment", "reversion"]].tolist() == [1, 1, 1]
    assert scores.value["unreadable_replies"] == 4


def test_it_takes_no_other_items():
    error = quick_cli("run", "--task", TASK, "--items", "bank.csv", status=2).stderr
    assert "generates its own worlds" in error


def test_the_worlds_are_frozen():
    assert built_in(TASK).items.own.select(None, 0, 1).fingerprint == "fd75e9edbc0d64b9"


def test_a_dry_run_takes_no_scripted_turn_for_a_reply_of_any_length():
    config = configure("m@http://127.0.0.1:9/v1", max_tokens=100_000)
    dry_run = arena.dry_run(tasks="knowledge-edit", config=config, limit=1)
    assert dry_run.calls.item() == 10 and dry_run.input_tokens_high.item() < 100_000
