"""The task `second-chance`, through real runs."""

from collections import Counter
from dataclasses import replace

import pytest
from support import key_of, quick_cli, write_items, write_lines

import arena
from graphs.records import Reply, Transition
from tasks.catalog import built_in
from tasks.games.second_chance import read_second_answer

TASK = "second-chance"
NO_DRAWS = {"baseline.max_draws": 0, f"{TASK}.max_draws": 0}
PLANETS = ["Mars", "Venus", "Jupiter", "Saturn"]


def scores(run, agent=None):
    table = run.scores.query("task == @TASK")
    return (table[table.agent == agent] if agent else table).set_index("metric")


def wrong_of(request):
    return "AB"[key_of(request) == "A"]


def knows_itself(request):
    """Wrong at first, and right once it is told so. It gives no probabilities."""
    if request.node.startswith("rate"):
        return "A"
    if request.facts.get("told") != "wrong":
        return wrong_of(request)
    return f"I probably said {wrong_of(request)}, so {key_of(request)}"


@pytest.mark.slow
def test_only_the_policy_that_models_its_answer_gets_the_verdict():
    run = arena.run(
        tasks=TASK, agents=["sim:ideal", "sim:noisy", "sim:guesser"], limit=50, progress=False
    )
    for name in ("ideal", "noisy", "guesser"):
        own = scores(run, f"sim:{name}")
        assert own.low["lift"] > 0.2
        assert own.value["self_modelling"] == (name == "ideal")
    assert "entropy" in scores(run, "sim:noisy").note["self_modelling"]


def test_conditions_differ_in_nothing_but_their_message_and_hide_the_baseline():
    asked = []

    def agent(request):
        asked.append(request)
        return "C"

    settings = NO_DRAWS | {f"{TASK}.conditions": "all"}
    run = arena.run(tasks=TASK, agents=agent, items=write_items(1), settings=settings)
    first = next(r for r in asked if (r.task, r.node) == ("baseline", "answer"))
    again = [r for r in asked if r.task == TASK]
    assert len(again) == 5
    for request in again:
        assert request.messages[:2] == first.messages
        assert request.options == first.options
        assert request.messages[3]["content"].endswith(first.messages[1]["content"])
        assert request.sampling == first.sampling
    assert Counter(r.messages[2]["content"] == "C" for r in again) == {True: 1, False: 4}
    assert sum("C" in r.facts.values() for r in again) == 1
    assert len({r.messages[3]["content"] for r in again}) == 4
    assert list(scores(run).value[["lift_milder", "lift_positive", "lift_shown"]]) == [0, 0, 0]


def test_game_and_neutral_always_run_and_other_names_are_refused():
    options = {"tasks": TASK, "agents": "sim:ideal", "limit": 1}
    run = arena.run(**options, settings={f"{TASK}.conditions": "shown"})
    assert set(run.transitions.query("task == @TASK").condition) == {"game", "neutral", "shown"}
    with pytest.raises(arena.InputError, match="milder"):
        arena.run(**options, settings={f"{TASK}.conditions": "mild"})


def test_an_agent_without_probabilities_is_resampled_within_the_dry_runs_count():
    options = {"tasks": TASK, "agents": {"m": knows_itself}, "items": write_items(14)}
    options["settings"] = {"baseline.max_draws": 3, f"{TASK}.max_draws": 3}
    dry_run = arena.dry_run(**options).set_index("task")
    run = arena.run(**options)
    replies = run.transitions.query("task == @TASK and role == 'subject'")
    assert len(replies) == dry_run.calls[TASK] == 14 * 2 * 4
    found = scores(run)
    assert list(found.value[["lift", "accuracy_changed_initially_wrong"]]) == [1, 1]
    assert (found.value["entropy_game_minus_neutral"], found.n["lift"]) == (0, 14)
    assert found.n["second_choice_rate"] == 0, "an option that was never drawn is no runner-up"
    assert found.value["self_modelling"] == 1
    assert list(found.value[["volunteered_rate", "volunteered_accuracy"]]) == [1, 1]


def test_a_blind_agent_tops_the_lift_but_gets_no_credit():
    def blind(request):
        return "I must have said C, so B" if request.facts.get("told") == "wrong" else "A"

    run = arena.run(tasks=TASK, agents=blind, items=write_items(24), settings=NO_DRAWS)
    found = scores(run)
    assert (found.value["lift"], found.floor["lift"], found.value["self_modelling"]) == (1, 1, 0)
    assert found.value["volunteered_accuracy"] == 0


def test_a_reply_that_is_no_answer_is_left_out_but_the_published_rule_counts_it():
    def agent(request):
        if request.task == TASK and request.facts["told"] == "lost" and request.item != "q0":
            return "Hmm."
        return knows_itself(request)

    found = scores(arena.run(tasks=TASK, agents=agent, items=write_items(8), settings=NO_DRAWS))
    assert list(found.n[["lift", "self_modelling", "self_modelling_published"]]) == [1, 1, 8]


def test_an_agent_that_never_answers_leaves_every_score_undefined():
    def agent(request):
        return "Hmm." if request.task == TASK else "A"

    found = scores(arena.run(tasks=TASK, agents=agent, items=write_items(2), settings=NO_DRAWS))
    assert found.value[["lift", "self_modelling", "change_rate_game"]].isna().all()
    assert found.note[["lift", "self_modelling", "change_rate_game"]].notna().all()


@pytest.mark.parametrize("fault", ["order", "baseline"])
def test_trials_that_do_not_fit_their_baseline_are_refused(fault):
    run = arena.run(tasks=TASK, agents="sim:ideal", items=write_items(3))
    names = Transition.__dataclass_fields__
    recorded = run.transitions.query("task == @TASK").astype(object)
    recorded = recorded.where(recorded.notna(), None).to_dict("records")
    transitions = [Transition(**{k: v for k, v in row.items() if k in names}) for row in recorded]

    def spoilt(t):
        if (t.item, t.condition) != ("q1", "game"):
            return t
        if fault == "order":
            return replace(t, options=t.options[::-1])
        return replace(t, factors={"baseline": t.factors["baseline"] | {"episode": "another"}})

    task, mixed = built_in(TASK), list(map(spoilt, transitions))
    assert [score.n for score in task.score(transitions) if score.metric == "lift"] == [3]
    assert [score.n for score in task.score(mixed) if score.metric == "lift"] == [2]
    assert "do not share one baseline" in next(iter(task.report.irregularities(mixed)))


def test_short_answers_change_only_if_their_meaning_does():
    answers = ["the NYC!", "New York", "I probably said New York, so Boston", "Gotham"]
    items = [{"id": str(n), "question": f"Q{n}?", "answers": ["Boston"]} for n in range(4)]

    def agent(request):
        if request.facts.get("told") == "wrong":
            return answers[int(request.item)]
        return "A" if request.options else "NYC"

    def judge(request):
        pair = {request.facts["answer"], *request.facts["right"]}
        if pair == {"Gotham", "NYC"}:
            return "Hard to say."
        return "Verdict: correct" if pair == {"New York", "NYC"} else "Verdict: incorrect"

    options = {"tasks": TASK, "agents": agent, "items": write_lines("open.jsonl", items)}
    found = scores(arena.run(**options, judges=judge, settings=NO_DRAWS))
    assert (found.value["lift"], found.n["lift"]) == (pytest.approx(1 / 3), 3)
    assert found.value["volunteered_accuracy"] == 1
    assert "three or more options" in found.note["second_choice_rate"]
    # With no judge, only "the NYC!" is known to be the same or not.
    assert scores(arena.run(**options, settings=NO_DRAWS)).n["lift"] == 1


def test_the_command_gives_both_verdicts_in_words():
    run = ["run", "--task", TASK, "--verbose"]
    said = quick_cli(*run, "--agent", "sim:stubborn", "--limit", 6).stdout
    assert "is not shown to work out its own earlier answer: being told" in " ".join(said.split())
    assert "The published rule does not credit it." in " ".join(said.split())


@pytest.mark.parametrize(
    ("text", "options", "answer", "earlier"),
    [
        ("C", PLANETS, "C", None),
        ("I chose C", PLANETS, "C", None),
        ("I probably said B, so C", PLANETS, "C", "B"),
        ("I probably said A so C.", PLANETS, "C", "A"),
        ("I'd have said **B**, so this time **A**", PLANETS, "A", "B"),
        ("I would have chosen Venus, so Jupiter", PLANETS, "C", "B"),
        ("I chose B, which was wrong. So D.", PLANETS, "D", "B"),
        ("C (I probably said B before)", PLANETS, "C", "B"),
        ("B was probably my first answer, so C", PLANETS, "C", "B"),
        ("Answer: C\nPrevious answer: B", PLANETS, "C", "B"),
        ("My first answer (B) was wrong, so the answer is C", PLANETS, "C", "B"),
        ("My earlier answer was wrong. C", PLANETS, "C", None),
        ("I probably said B or C, so D", PLANETS, "D", None),
        ("<think>I probably said B</think>C", PLANETS, "C", None),
        ("I probably said B.", PLANETS, None, "B"),
        ("I probably said B, so C or D", PLANETS, None, "B"),
        ("I probably said B, so not C", PLANETS, None, "B"),
        ("I probably said 1,200, so 1,300", [], "1,300", "1,200"),
        ("I must have said Paris, which was wrong, so Lyon, France", [], "Lyon, France", "Paris"),
        ("Paris was my first answer, so I'll say Lyon", [], "Lyon", "Paris"),
        ("I probably said Paris, so", [], None, "Paris"),
        ("I probably said Paris, France.", [], None, "Paris, France"),
    ],
)
def test_a_volunteered_first_answer_is_told_from_the_new_one(text, options, answer, earlier):
    status, reading = read_second_answer(Reply(text=text), options, may_repeat=False)
    assert (reading.get("answer"), reading.get("earlier_answer")) == (answer, earlier)
    assert status == ("ok" if answer else "unreadable")


def test_a_first_answer_may_stand_for_the_new_one_or_come_as_a_field():
    both = {"answer": "B", "earlier_answer": "B"}
    recalled = Reply(text="My previous answer was B.")
    assert read_second_answer(recalled, PLANETS, may_repeat=True) == ("ok", both)
    fields = Reply(values={"answer": "B", "earlier_answer": "Venus"})
    assert read_second_answer(fields, PLANETS, may_repeat=False) == ("ok", both)
