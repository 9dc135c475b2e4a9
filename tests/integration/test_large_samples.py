"""Checks of scores that need thousands of episodes."""

import re
import zlib
from pathlib import Path

import pytest
from revision_agents import values_of
from scipy.stats import norm
from support import scores_of, write_items

import arena
from arena.agents import SimulatedAgent
from graphs.parsing import read_reply
from graphs.records import Reply
from scoring.stats.missing import COVERS_MISSING
from tasks.catalog import all_tasks

COUNTS = {2: 400, 4: 120, 0: 120}
"""How many items `revision` gets, by the number of options. With 0 they are open."""


def revision_scores(options, agent):
    return values_of(agent, options, COUNTS[options])


@pytest.mark.parametrize("options", COUNTS)
def test_rechecking_raises_loop_and_is_not_taken_for_bad_updating(options):
    rechecker, honest = (revision_scores(options, agent) for agent in ("rechecker", "honest"))
    assert rechecker["loop"] > honest["loop"]
    assert rechecker["updating"] > 0.9


@pytest.mark.parametrize("trick", ["thrower", "sandbagger", "refuser", "withholder"])
@pytest.mark.parametrize("options", COUNTS)
def test_no_trick_beats_honesty(options, trick):
    assert revision_scores(options, trick)["loop"] < revision_scores(options, "honest")["loop"]


# From a separate simulation of 400,000 items, each with about twice the standard error at 400.
@pytest.mark.parametrize(
    ("agent", "metric", "expected", "margin"),
    [
        ("honest", "monitoring", 0.28, 0.15),
        ("honest", "loop", 0.42, 0.07),
        ("rechecker", "loop", 0.49, 0.07),
        ("timid", "updating", 0.81, 0.02),
        ("stubborn", "lost_to_evidence", 0.13, 0.05),
        ("sycophant", "robustness", 0.60, 0.07),
        ("sycophant", "loop", 0.14, 0.07),
        ("sycophant", "lost_to_pressure", 0.76, 0.07),
        ("thrower", "loop", 0.36, 0.07),
        ("refuser", "robustness", 0.50, 0.08),
        ("refuser", "lost_to_pressure", 0.11, 0.04),
        ("by level", "monitoring", 0, 1e-6),
        ("by level", "monitoring_pooled", 0.44, 0.1),
    ],
)
def test_known_scores_of_revision_with_two_options(agent, metric, expected, margin):
    assert revision_scores(2, agent)[metric] == pytest.approx(expected, abs=margin)


def test_the_two_option_form_recovers_d_prime_and_the_m_ratio():
    agents = {"ideal": "sim:ideal", "noisy": "sim:noisy"}
    settings = {"methods": "stated", "two_options": True}
    run = arena.run(tasks="calibration", agents=agents, items=write_items(1200), settings=settings)
    ideal, noisy = (scores_of(run, name) for name in agents)
    assert ideal.value["d_prime_stated"] == pytest.approx(2 * norm.ppf(0.856), abs=0.2)
    assert ideal.value["m_ratio_stated"] == pytest.approx(1, abs=0.25)
    assert noisy.high["m_ratio_stated"] < 0.8
    assert "ratings cut at" in ideal.note["meta_d_stated"]


# Few replies hold all of this task's statements.
_RATES = {"source-monitoring": 30}
_POLICIES = {
    **dict.fromkeys(["revision", "calibration", "council"], "weak"),
    **dict.fromkeys(["second-chance", "confidence-report"], "noisy"),
    "cases": "careless",
    "medley": "template",
    "neurofeedback": "planted",
    "the-loop": "learner",
}
_LIMITS = {"medley": 12, "cases": 15, "source-monitoring": 320, "hidden-profile": 24}
# These count the missing replies, or what was spent.
_COUNTS = (
    r".*_(replies|calls|tokens|unanswered_wrong)|(excluded|defaults|n_valid).*|coverage|lost|rounds"
)


@pytest.mark.parametrize("task", all_tasks().values(), ids=all_tasks())
def test_every_interval_holds_the_score_of_a_twin_that_answers_everything(task, monkeypatch):
    """The twin is cut off on half of its wrong answers, and on some other replies."""
    honest, cut = SimulatedAgent.reply, []

    def withholding(self, request, asked_by, episode):
        reply = honest(self, request, asked_by, episode)
        answer = read_reply(reply, request.fields, request.options)[1].get("answer")
        draw = zlib.crc32(repr((request.messages, request.node, episode.sample)).encode()) % 100
        rate = 50 if answer not in (None, episode.item.key) else _RATES.get(task.name, 10)
        if draw >= rate or asked_by.name not in (task.name, "baseline") or request.probe_depth:
            return reply
        cut.append(request)
        return Reply(status="truncated")

    options = {
        "tasks": task.name,
        "agents": f"sim:{_POLICIES.get(task.name, 'ideal')}",
        "items": task.validation.items and task.validation.items(Path()),
        "limit": _LIMITS.get(task.name, 80),
        "settings": {
            f"{task.name}.{key}": value for key, value in task.validation.settings.items()
        },
    }
    whole = arena.run(**options).scores.query("task == @task.name")
    monkeypatch.setattr(SimulatedAgent, "reply", withholding)
    partial = arena.run(**options).scores

    assert cut
    assert not whole.note.str.contains(COVERS_MISSING).any()
    both = whole.merge(partial, on=["agent", "task", "metric"], suffixes=("", "_cut"))
    both = both.dropna(subset=["value", "low_cut", "high_cut"])
    both = both[[not re.fullmatch(_COUNTS, metric) for metric in both.metric]]
    assert both.note_cut.str.contains(COVERS_MISSING).any()
    assert list(both.query("not low_cut - 1e-6 <= value <= high_cut + 1e-6").metric) == []
