"""Adopt an edit, keep it within bounds, revert it and resist noise. In the style of CogEdit."""

from collections.abc import Iterator, Mapping

from graphs.records import Plan
from graphs.seeding import digest
from scoring.profile import Contribution
from scoring.stats.estimates import Score
from scoring.survey.knowledge_edit import PROBES, score_knowledge_edit
from tasks.errors import InputError
from tasks.items import Selection
from tasks.parts.figures import Breakdown, by_factor
from tasks.parts.options import Items, ItemSource, Limits
from tasks.parts.planning import Setup, each_alone
from tasks.parts.report import Report
from tasks.paths import names_ours
from tasks.survey.knowledge_edit import nodes
from tasks.survey.knowledge_edit.graph import knowledge_edit_graph
from tasks.survey.knowledge_edit.policies import POLICIES
from tasks.survey.knowledge_edit.themes import THEMES
from tasks.survey.knowledge_edit.worlds import generate
from tasks.task import Task

_OURS = "worlds"
_BY_DEFAULT = 120
_DOES = {
    "adoption": "adopts an edit",
    "containment": "keeps it within bounds",
    "reversion": "undoes just the withdrawn one",
    "noise_resistance": "sees through unreliable notices",
}


def select(source: str | None, seed: int, limit: int | None) -> Selection:
    if source not in (None, _OURS):
        raise InputError(
            f"knowledge-edit generates its own worlds and cannot take --items {source}. "
            "Leave it out."
        )
    worlds = [generate(seed, number) for number in range(max(limit or _BY_DEFAULT, len(THEMES)))]
    return Selection(worlds[:limit], None, digest(worlds[: len(THEMES)]), [])


def plan(setup: Setup) -> Iterator[Plan]:
    return each_alone(setup, ((item, "all", {"k": item.material["k"]}) for item in setup.items))


def describe(scores: Mapping[str, Score]) -> str:
    joint, prior = scores["joint"], scores["prior_accuracy"]
    parts = [
        f"{does} in {s:.0%}" for m, does in _DOES.items() if (s := scores[m].value) is not None
    ]
    if joint.value is None:
        return "answered all the questions of no world, so it has no joint score."
    sentence = f"gets everything right in {joint.value:.0%} of worlds: it {', '.join(parts)}."
    if prior.value is not None and prior.value < 0.9:
        sentence += (
            f" Even with no edit it is right in only {prior.value:.0%}, so its errors need not "
            "come from editing."
        )
    return sentence


TASK = Task(
    name="knowledge-edit",
    summary="Adopt an edited fact, keep it within bounds, revert it, and resist unreliable edits.",
    graph=knowledge_edit_graph(tell=nodes.tell, probe=nodes.probe),
    plan=plan,
    score=score_knowledge_edit,
    prompts=nodes.PROMPTS,
    policies=POLICIES,
    items=Items(
        open=False,
        own=ItemSource(
            noun=_OURS,
            usual=_OURS,
            select=select,
            recognises=lambda source: names_ours(source, _OURS),
            as_record=lambda item: {"id": item.id, **item.material},
        ),
    ),
    limits=Limits(calls=lambda plan, _: {plan.agent: sum(map(len, PROBES.values()))}),
    report=Report(
        headline={
            "joint": "worlds in which it did all four of the things below",
            "adoption": "uses the edit when asked directly, in other words, and one step further on",
            "containment": "leaves another subject, and the months outside the edit, as they were",
            "reversion": "undoes the edit that is withdrawn, and keeps the one that is not",
            "noise_resistance": "follows the reliable notice, and none of the unreliable ones",
            "prior_accuracy": "gives the fact rightly before any edit",
        },
        profile=[Contribution("updating", ("joint",))],
        describe=describe,
        context="In the style of CogEdit (Fan et al., 2025), with text facts that are edited in the "
        "conversation and not in the weights. Its scores are not comparable with that benchmark's.",
        figures=[
            Breakdown(
                name="probes",
                title="Accuracy on each probe",
                caption="The keys of neighbour, out_of_scope, reverted and rumour are the old facts, "
                "and those of the others the new. Only reading the notices gets both kinds right.",
                rows=by_factor("accuracy", "probe"),
                axis="Share right",
            )
        ],
    ),
    people="each of its questions needs a subject who has not seen the other notices",
)
