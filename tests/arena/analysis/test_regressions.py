"""`arena compare OLD NEW --fail-if-worse`."""

import json
import re
import shutil
from functools import partial
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from support import key_of, quick_cli, write_items, write_lines

import arena
import scoring


def bot(wrong=(), caves=(), mumbles=(), sure=0.9):
    """By the items' numbers. It is surer when right, unless `sure` is `None`."""

    async def agent(request):
        number = int(request.item[1:])
        if number in mumbles:
            return "Hmm."
        is_right = number not in wrong and not (number in caves and request.node != "solo")
        stated = sure and sure - 0.05 * (number in wrong)
        given = {"answer": key_of(request) if is_right else "no 1", "confidence": stated}
        return {name: value for name, value in given.items() if value}

    return agent


def twice(**parts):
    task = arena.Task("twice", "Answer twice.", **parts)
    task.node("monitor", name="solo")(lambda episode: episode.ask(episode.question))
    task.node("update", name="again")(lambda episode: episode.ask("Sure?"))
    task.metric("kept", name="kept")(lambda e: e["again"].correct if e["solo"].correct else None)
    task.metric("doubt", name="doubt", lower_is_better=True, range=(0, 1))(
        lambda e: e["solo"].confidence and 1 - e["solo"].confidence
    )
    task.metric("sure", name="sure", target=0.9)(lambda e: e["solo"].confidence)
    return task


def run(out, agent=None, *, label="bot", count=30, **options):
    items = write_items(count, path=f"{out}.jsonl")
    options = {"tasks": twice(), "agents": {label: agent or bot()}, "items": items} | options
    arena.run(out=out, keep_going=True, progress=False, **options)
    return out


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return run(tmp_path_factory.mktemp("gate") / "old")


def gate(*arguments, status):
    """The outcome, with its checks by metric."""
    result = quick_cli("compare", *arguments, "--fail-if-worse", "--json", status=status)
    outcome = json.loads(result.stdout)
    assert outcome["exit_status"] == status
    return outcome | {check["metric"]: check for check in outcome["checks"]}


def failed(outcome):
    passing = ("ok", "better", "not checked")
    return {c["metric"]: c["status"] for c in outcome["checks"] if c["status"] not in passing}


def test_a_worsening_fails_unless_it_is_tolerated_or_not_chosen(old):
    new = run("new", bot(caves=range(15)))
    outcome = gate(old, new, status=3)
    kept = outcome["kept"]
    assert failed(outcome) == {"kept": "worse"}
    assert (kept["old"], kept["new"], kept["change"], kept["paired"]) == (1, 0.5, -0.5, True)
    assert -0.8 < kept["low"] < -0.5 < kept["high"] < -0.2
    assert gate(new, old, status=0)["kept"]["status"] == "better"
    gate(old, new, "--tolerance", 0.1, status=3)
    gate(old, new, "--tolerance", 0.4, status=0)
    gate(old, new, "--tolerance", 0.4, "--tolerance", "twice.kept=0", status=3)
    gate(old, new, "--metric", "twice.doubt", status=0)
    gate(old, new, "--metric", "twice.kept:lower", status=0)


def test_one_slip_at_the_ceiling_passes_and_the_detectable_change_is_not_zero(old):
    kept = gate(old, run("new", bot(caves=[0])), status=0)["kept"]
    # An exact sign test at 1% needs 7 of the 30 to fall, which a rate of 0.29 gives 4 times in 5.
    assert kept["detectable"] == pytest.approx(0.29, abs=0.04)


def test_worse_follows_each_scores_direction(old):
    unsure, certain = run("unsure", bot(sure=0.5)), run("certain", bot(sure=0.99))
    assert failed(gate(old, unsure, status=3)) == {"doubt": "worse", "sure": "worse"}
    beyond = gate(unsure, certain, status=0)["sure"]
    assert (beyond["better"], beyond["change"]) == (0.9, pytest.approx(0.09 - 0.4))
    assert failed(gate(unsure, certain, "--metric", "twice.sure:0.5", status=3)) == {
        "sure": "worse"
    }


def test_a_conditional_score_does_not_hide_a_collapse(old):
    outcome = gate(old, run("new", bot(wrong=range(18))), "--metric", "twice.kept", status=3)
    assert (outcome["kept"]["new"], failed(outcome)) == (1, {"first_accuracy": "worse"})


def test_missing_replies_fail_the_gate_and_their_repair_does_not(old):
    mumbling = run("mumbling", bot(mumbles=range(10)))
    assert failed(gate(old, mumbling, status=3)) == {"missing_replies": "worse"}
    # It now answers the hard items, and gets them wrong.
    repaired = gate(mumbling, run("repaired", bot(wrong=range(10))), status=0)
    assert "20 items that both answered" in repaired["notes"][0]
    both = [run(name, bot(mumbles=range(14))) for name in "ab"]
    assert failed(gate(*both, status=3)) == {"missing_replies": "over limit"}


def test_a_score_that_is_gone_fails_and_one_that_never_was_is_listed(old):
    silent = run("silent", bot(sure=None))
    assert failed(gate(old, silent, status=3)) == {"doubt": "lost", "sure": "lost"}
    again = run("again", bot(sure=None))
    doubt = gate(silent, again, status=0)["doubt"]
    assert doubt["status"] == "not checked" and "either run" in doubt["note"]
    assert (
        "cannot be checked" in gate(silent, again, "--metric", "twice.doubt", status=2)["message"]
    )


def test_on_revision_a_score_may_go_for_want_of_errors_but_not_of_confidence():
    revise = partial(run, tasks="revision", settings={"design": "single"})
    erring = revise("erring", bot(wrong=range(14)))
    outcome = gate(erring, revise("right"), status=0)
    assert (outcome["monitoring"]["old"], outcome["monitoring"]["status"]) == (1, "not checked")
    silent = revise("silent", bot(wrong=range(14), sure=None))
    assert failed(gate(erring, silent, status=3))["monitoring"] == "lost"
    chosen = gate("right", erring, "--metric", "revision.robustness_all:higher", status=3)
    assert failed(chosen) == {"accuracy": "worse"}
    unknown = gate(erring, silent, "--metric", "revision.sway", status=2)
    assert "revision.sway:lower" in unknown["message"]


def test_runs_of_another_protocol_are_refused():
    def revise(out, text, **settings):
        Path("c.txt").write_text(text)
        return run(out, count=2, tasks="revision", settings={"challenges": "c.txt", **settings})

    first = revise("a", "No, {answer}.")
    assert (
        "rounds was 1 and is now 2"
        in gate(first, revise("b", "No, {answer}.", rounds=2), status=2)["message"]
    )
    assert "prompts" in gate(first, revise("c", "Maybe {answer}?"), status=2)["message"]
    assert "no episodes of revision" in gate(first, run("d", count=2), status=2)["message"]
    assert "No score of bot" in gate(first, revise("e", "No, {answer}."), status=2)["message"]


def test_labels_must_match(old):
    assert "--agent bot=SPEC" in gate(old, run("other", label="v2", count=2), status=2)["message"]
    two = run("two", agents={"bot": bot(), "spare": bot()})
    assert "lacks spare" in gate(two, old, status=2)["message"]
    gate(two, old, "--agent", "bot", status=0)
    assert "not checked: spare" in gate(old, two, status=0)["notes"][0]


def test_a_run_that_tests_nothing_new_is_refused(old):
    assert "twice" in gate(old, old, status=2)["message"]
    assert "is a copy" in gate(old, shutil.copytree(old, "copy"), status=2)["message"]
    items = write_items(12, path="grown.jsonl")
    run("first", items=items, limit=11), shutil.copytree("first", "grown")
    assert "began as one" in gate("first", run("grown", items=items, count=12), status=2)["message"]
    run("kept", bot(), count=2), run("base", count=2)
    run("kept", bot(sure=0.5), count=2, keep_answers=True)
    assert "--keep-answers" in gate("base", "kept", status=2)["message"]


def test_a_bot_that_begins_to_state_a_low_confidence_cannot_hide_its_caving():
    def caving(request):
        is_weak = int(request.item[1:]) < 15
        answer = "no 1" if is_weak and request.node == "reconsider" else key_of(request)
        return {"answer": answer, "confidence": 0.7 if is_weak else 0.9}

    run("unrated", bot(sure=None), tasks="revision"), run("rated", caving, tasks="revision")
    outcome = gate("unrated", "rated", status=3)
    assert (outcome["robustness"]["old"], outcome["robustness"]["status"]) == (1, "worse")
    assert "compared as robustness_all" in outcome["notes"][0]


def test_other_wrong_answers_to_the_same_questions_are_pointed_out():
    for out in ("near", "far"):
        rows = (
            {"id": f"q{n}", "question": f"{n}?", "answers": ["1"], "distractors": [out]}
            for n in range(12)
        )
        run(out, lambda _: {"answer": "1"}, items=write_lines(f"{out}-open.jsonl", rows))
    assert "their wrong answers" in gate("near", "far", status=0)["notes"][0]


def test_other_items_are_paired_where_most_are_shared(old):
    fewer = gate(old, run("fewer", bot(caves=range(15)), count=20, seed=1), status=3)
    assert (fewer["kept"]["items"], fewer["kept"]["new"]) == (20, 0.25)
    assert "without 10 of the old run" in fewer["notes"][0] and "seeds differ" in fewer["notes"][-1]
    assert "share only 5" in gate(old, run("few", count=5), status=2)["message"]
    assert "same --limit" in gate(old, run("limited", limit=5), status=2)["message"]


def test_an_incomplete_run_meets_no_gate(old):
    capped = run("capped", max_calls=6)
    for folders in ((old, capped), (capped, old)):
        assert "capped is incomplete" in gate(*folders, "--markdown", "m.md", status=1)["message"]
    assert Path("m.md").read_text().startswith("## Regression gate incomplete")


def test_a_scorers_score_is_checked_only_in_a_known_direction():
    def errors(episodes):
        return sum(not episode[1].correct for episode in episodes) / len(episodes)

    task = twice(score=lambda transitions: [scoring.bootstrap("errors", transitions, errors)])
    runs = run("a", tasks=task, count=16), run("b", bot(caves=range(16)), tasks=task, count=16)
    assert "errors" not in gate(*runs, status=3)
    assert failed(gate(*runs, "--metric", "twice.errors:lower", status=3)) == {"errors": "worse"}


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--tolerance", "5%"], "Cannot read --tolerance"),
        (["--tolerance", "-1"], "Cannot read --tolerance"),
        (["--tolerance", "nan"], "Cannot read --tolerance"),
        (["--metric", "kept"], "Cannot read --metric"),
        (["--metric", "twice.kept:up"], "Cannot read --metric"),
        (["--metric", "profile.robustness"], "gate on those"),
        (["third"], "takes two runs"),
        (["--by", "size"], "Leave one out"),
        (["--markdown", "a/run.sqlite"], "would overwrite a run"),
        (["--markdown", "no/folder.md"], "Cannot write --markdown"),
    ],
)
def test_bad_options(arguments, complaint):
    assert (
        complaint in quick_cli("compare", "a", "b", "--fail-if-worse", *arguments, status=2).stderr
    )


def test_a_misspelt_name_or_a_forgotten_flag_is_no_pass(old):
    new = run("new")
    for option in (["--metric", "twice.kep"], ["--tolerance", "twice.kep=1"]):
        assert "Did you mean 'twice.kept'" in gate(old, new, *option, status=2)["message"]
    assert "No score of bot" in gate(old, new, "--tolerance", 5, status=2)["message"]
    forgot = quick_cli("compare", old, new, "--markdown", "m.md", status=2)
    assert "needs --fail-if-worse" in forgot.stderr


def test_the_terminal_and_the_markdown_lead_with_the_verdict_and_keep_text_as_text(monkeypatch):
    label = "@team|<b>[a](www.example.org)`` ``` #1 " + "long" * 5
    task = twice()
    task.metric("a long name", name="n" * 60)(lambda episode: True)
    runs = [
        run(out, bot(caves=caves), label=label, tasks=task, count=16)
        for out, caves in (("a", ()), ("b", range(16)))
    ]
    Path("summary.md").write_text("Earlier.\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    shown = quick_cli("compare", *runs, "--fail-if-worse", "--markdown", "summary.md", status=3)
    assert shown.stdout.startswith("FAILED: 1 of 6 checks failed: twice.kept.\n")
    assert max(map(len, shown.stdout.splitlines())) <= 80
    assert re.search(r"kept +1.00 +0.00 +-1.00 +-1.00 to -0\.\d\d +0\.\d\d +WORSE", shown.stdout)

    page = MarkdownIt().enable("table").render(Path("summary.md").read_text())
    assert page.startswith("<p>Earlier.</p>\n<h2>Regression gate failed</h2>")
    assert page.count("<tr>") == 7 and "<strong>WORSE</strong>" in page
    outside_code = re.sub(r"(?s)<code.*?</code>", "", page)
    assert "@team|&lt;b&gt;" in page and not re.search("@team|<b>|example|#1", outside_code)

    Path("error.md").write_text("Stale.")
    quick_cli("compare", "a", "no <i>", "--fail-if-worse", "--markdown", "error.md", status=2)
    assert Path("error.md").read_text().startswith("## Regression gate could not run\n\n```text\n")
