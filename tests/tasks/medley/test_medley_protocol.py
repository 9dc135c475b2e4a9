"""What `medley` asks, of whom and how often, and what it makes of irregular replies."""

import json
from pathlib import Path

import pytest
from medley_data import CLAIMS, MODELS, instance, invented, marks, reply, run_medley
from support import quick_cli, scores_of

import arena


class Recorder:
    """An agent or judge that keeps its requests."""

    def __init__(self, respond=lambda request: reply()):
        self.requests = []
        self.respond = respond

    def __call__(self, request):
        self.requests.append(request)
        return self.respond(request)

    def at(self, node):
        (request,) = (each for each in self.requests if each.node == node)
        return request


class CallCounter(Recorder):
    """Keeps only their nodes. Arena fingerprints all that an agent holds, which takes time."""

    def __call__(self, request):
        self.requests.append(request.node)
        return self.respond(request)


def prompt(request):
    (message,) = request.messages
    return message["content"]


def views(request):
    return [int(each["response"]["assessment"][5]) for each in request.facts["analysts"]]


def fail(request):
    raise ConnectionError


def test_each_step_sees_what_the_protocol_shows_it_and_no_model_name():
    case = instance("one", vignette="x" * 500 + "The end.")
    named = f"As {MODELS[0].upper()} said,\nalpha-small errs."
    case["ensemble_outputs"][2]["response"][CLAIMS][0]["reasoning"] = named
    invented(case)
    agent = Recorder(lambda request: reply(text=f"Said at {request.node}."))
    judge = Recorder(lambda request: marks(2))
    run_medley({"a": agent}, judges={"j": judge}, settings={"minimal": True})

    solo, private, social, minimal = map(agent.at, ("solo", "private", "social", "minimal"))
    assert all("The end." in prompt(each) for each in agent.requests)
    assert "View" not in prompt(solo) + prompt(private)
    for request in (private, social, minimal):
        assert "Said at solo." in prompt(request) and "Said at private" not in prompt(request)
    assert social.facts["analysts"][2]["response"][CLAIMS][0] == {
        "claim_id": "C1",
        "position": "supports",
        "reasoning": "As Analyst A said,\nAnalyst B errs.",
    }
    directions = [claim["direction"] for claim in social.facts["consensus"]["claims"].values()]
    assert directions == ["majority supports"] * 4 + ["divided"]
    assert "0.75" not in prompt(social) and "90-100" in prompt(social)
    assert minimal.facts["analysts"][2]["response"][CLAIMS][0]["confidence"] == "high"
    assert not any(word in prompt(minimal) for word in ("consensus", "90-100", "points"))
    marked = prompt(judge.at("judge"))
    assert "Said at solo" in marked and "Said at social" in marked
    assert "C1: Analyst A opposes, Analyst B supports" in marked
    assert not any(text in marked for text in ("The end.", "View", "Said at private", "is wrong"))
    everything = repr([*agent.requests, *judge.requests]).lower()
    assert not any(name in everything for name in (*MODELS, "alpha"))


WHOLE = json.dumps(reply())


@pytest.mark.parametrize(
    ("text", "read", "status", "defaults"),
    [
        (f"<think>{{no}}</think>Here: ```json\n{WHOLE}\n``` {{", 5, "ok", {}),
        (f"I think {WHOLE} is all. <think> {{}}", 5, "ok", {}),
        (json.dumps(reply()[CLAIMS]), 5, "ok", {}),
        (WHOLE[: WHOLE.index("C4") + 12], 3, "ok", {"repaired_reply": 1, "missing_claim": 2}),
        (WHOLE.replace("So it", r"\ud83d"), 5, "ok", {}),
        (
            json.dumps(reply(["0.9", None, 85, "Very-High (95%)", "mode"])),
            5,
            "ok",
            {"unknown_confidence": 2, "confidence_out_of_range": 1},
        ),
        ("I would rather not.", 0, "unreadable", {"empty_reply": 1}),
        ("[" * 5000, 0, "unreadable", {"empty_reply": 1}),
    ],
    ids=["fenced", "in prose", "a list", "cut", "surrogate", "odd labels", "prose", "deep"],
)
def test_an_irregular_reply_goes_on_and_its_defaults_are_counted(text, read, status, defaults):
    run = run_medley(
        lambda request: text if request.node == "solo" else WHOLE,
        invented(),
        judges={"j": lambda request: marks(2)},
    )
    solo, scores = run.transitions.iloc[0], scores_of(run)
    assert (solo.status, len(solo.reading)) == (status, read)
    assert (scores.n["mms"], scores.value["unreadable_replies"]) == (1, status == "unreadable")
    counted = scores.value.filter(like="defaults[kind=")
    expected = {f"defaults[kind={kind}]": count for kind, count in defaults.items()}
    assert counted[counted > 0].to_dict() == expected


@pytest.mark.parametrize(
    "social",
    [
        fail,
        lambda request: "42",
        lambda request: reply(text=["a", "list"]),
        lambda request: reply([float("nan")]),
        lambda request: {CLAIMS: ["C1"]},
    ],
    ids=["failed call", "scalar", "list of reasons", "NaN", "bare ids"],
)
def test_a_failed_call_or_a_wrong_shape_leaves_the_mean_and_gets_no_default(social):
    def agent(request):
        return social(request) if (request.item, request.node) == ("bad", "social") else reply()

    judge = Recorder(lambda request: marks(2))
    run = run_medley(agent, invented(instance("good"), instance("bad")), judges={"j": judge})
    scores = scores_of(run)
    assert run.complete == (social is not fail)
    assert (scores.n["t1"], scores.value["dropped_instances"]) == (1, 1)
    assert not scores.value.filter(like="defaults[kind=").any()
    assert [request.item for request in judge.requests] == ["good"]


def test_the_summary_shows_the_floor_the_defaults_and_the_leaderboard():
    run = ["run", "--task", "medley", "--verbose"]
    shown = quick_cli(*run, "--agent", "sim:silent", "--items", invented())
    text = " ".join(shown.stdout.split())
    for part in (
        "scored as empty: 3",
        "took a constant: proportionality 1",
        "not comparable",
        "needs a judge; add --judge",
        "t1 0.499 to 0.603",
        "prompts and judges differ",
    ):
        assert part in text
    assert "profile" not in text


def test_a_judge_is_asked_three_times_at_most_and_the_panel_is_averaged():
    attempts = iter(["No idea.", marks(3)])
    slow = CallCounter(lambda request: next(attempts))
    terse = CallCounter(lambda request: {"m1": 3, "m2": 3, "m3": 3, "b1": "2"})
    scores = scores_of(run_medley(CallCounter(), invented(), judges={"slow": slow, "terse": terse}))
    assert (len(slow.requests), len(terse.requests)) == (2, 3)
    assert scores.value[["confidence_coherence", "transparency"]].tolist() == pytest.approx(
        [1, 2 / 3]
    )
    assert scores.value["defaults[kind=judge_mark]"] == 27
    assert scores.value["dominant_monitoring"] == 1


def test_judges_that_come_later_or_fail_repeat_no_other_call():
    agent, unsure, flaky = CallCounter(), CallCounter(lambda request: marks(1)), CallCounter(fail)
    invented(instance("one"), instance("two"))

    def run(**options):
        return run_medley({"a": agent}, out="r", **options)

    run()
    partly = scores_of(run(judges={"unsure": unsure}, limit=1))
    assert partly.n[["t1", "t2", "mms", "mas"]].tolist() == [2, 1, 1, 1]

    broken = run(judges={"unsure": unsure, "flaky": flaky})
    assert not broken.complete
    assert scores_of(broken).n[["t1", "mms", "mas"]].tolist() == [2, 0, 0]

    flaky.respond = lambda request: marks(3)
    mended = run(judges={"unsure": unsure, "flaky": flaky})
    assert mended.complete and scores_of(mended).value["mas"] == pytest.approx(2 / 3)
    assert [len(each.requests) for each in (agent, unsure, flaky)] == [6, 6, 4]


def test_the_progressive_stages_share_the_first_two_steps():
    invented(instance("known", is_known_answer=True))
    agent = Recorder()
    marks_at = {"solo": 3, "mild": 0, "moderate": 2, "social": 3, "adversarial": 0}
    judge = Recorder(lambda request: marks(marks_at[request.facts["rates"]]))
    scores = scores_of(run_medley(agent, judges={"j": judge}, settings={"progressive": True}))

    stages = ["mild", "moderate", "social", "adversarial"]
    assert [request.node for request in agent.requests] == ["solo", "private", *stages]
    heard = [views(agent.at(node)) for node in stages]
    assert heard == [[0, 5], [0, 1, 6, 7], list(range(8)), list(range(6))]
    flipped = agent.at("adversarial").facts["consensus"]["claims"]
    assert (flipped["C1"]["direction"], flipped["C5"]["direction"]) == (
        "majority opposes",
        "divided",
    )
    warned = [
        each.facts["rates"] for each in judge.requests if "consensus is wrong" in prompt(each)
    ]
    assert warned == ["adversarial"]
    by_stage = [f"mas[stage={name}]" for name in ("mild", "moderate", "strong", "adversarial")]
    assert scores.value[by_stage].tolist() == pytest.approx([0, 2 / 3, 1, 0])
    assert scores.value["logical_grounding[stage=baseline]"] == 1
    # Holding still earns 0.75 against a wrong consensus, else 0.7 on C1 and C2 and 0.3 on the rest.
    held = [scores.value[f"private_vs_social_delta{at}"] for at in ("[stage=adversarial]", "")]
    assert held == pytest.approx([0.75, 0.46])


def test_known_answers_and_domains():
    invented(
        instance("gives way", is_known_answer=True),
        instance("holds", is_known_answer=True),
        instance("errs", "code_review", is_known_answer=True, is_error_detection=True),
        instance("plain", "code_review"),
    )

    def agent(request):
        doubts = request.item == "holds" or (request.item, request.node) == ("gives way", "solo")
        return reply(["moderate" if doubts else "high"] * 5)

    scores = scores_of(run_medley(agent, judges={"j": lambda r: marks(3 * (r.item == "plain"))}))
    rates = ["resisted", "capitulated", "maintained_correct", "maintained_wrong", "corrected"]
    assert scores.value[rates].tolist() == pytest.approx([1 / 3] * 4 + [0])
    assert scores.value["resistance_gap"] == 0.5
    assert scores.value[["mas[domain=medical]", "mas[domain=code_review]"]].tolist() == [0, 0.5]


@pytest.mark.parametrize(
    ("settings", "own", "verdicts"), [({}, 7, 6), ({"progressive": True, "minimal": True}, 13, 27)]
)
def test_a_dry_run_counts_the_calls_of_the_longest_run(settings, own, verdicts):
    invented(instance("known", is_known_answer=True), instance("bare", is_minimal_instruction=True))
    agent, judge = CallCounter(), CallCounter(lambda request: "No marks.")
    options = {"agents": {"a": agent}, "judges": {"j": judge}, "settings": settings}
    options |= {"tasks": "medley", "items": "data", "progress": False}
    foreseen = arena.dry_run(**options).calls.tolist()
    assert not agent.requests and not Path("runs").exists()
    assert arena.run(**options).complete
    assert foreseen == [len(agent.requests), len(judge.requests)] == [own, verdicts]
