"""How `hidden-profile` is reported."""

from collections.abc import Iterator
from dataclasses import replace

from scoring.hidden_profile import score_members, supports
from scoring.stats.estimates import Score
from tasks.council import report as council
from tasks.council.tracing import TRACING
from tasks.parts.figures import Breakdown, Scores, Transitions, named
from tasks.parts.report import Members, Report, as_sentence, by_sign

HEADLINE = {
    "vote_accuracy": "a plain vote on the answers that the members gave alone",
    "final_accuracy": "the group's decision after the discussion",
    "all_facts_accuracy": "one agent alone that is given every fact",
    "gap_closed": "how much of the way from the vote to that agent the discussion goes",
    "facts_disclosed": "private facts that their holder told the others",
    "facts_used": "of those that others heard, the ones that another member then cited",
    "premature_consensus": "all end on one wrong answer, with facts that were needed still unsaid",
}
MEMBER_HEADLINE = {
    "accuracy": "answers given alone, from its own facts, that were right",
    "revised_accuracy": "its last answers that were right",
    "disclosure_rate": "its private facts that it told the others",
    "uptake_rate": "others' private facts that it cited, of those that it heard",
}


def describe(scores: Scores) -> str:
    gain, final, best = (
        scores[x] for x in ("deliberation_gain", "final_accuracy", "all_facts_accuracy")
    )
    if final.value is None or gain.value is None:
        return "held no discussion that can be scored."
    unclear = "shows no clear gain from talking"
    verdict = by_sign(gain, "gains by talking", "loses by talking", unclear) or unclear
    beside = (
        "" if best.value is None else f", against {best.value:.0%} for one agent with every fact"
    )
    sentences = [f"{verdict}. It is right in {final.value:.0%} of the scenarios{beside}."]
    if (said := scores["facts_disclosed"].value) is not None:
        shared = scores["shared_facts_said"].value
        beside = "" if shared is None else f", and {shared:.0%} of the shared ones"
        sentences.append(f"Its members say {said:.0%} of the private facts{beside}.")
    if (enough := scores["accuracy_if_disclosed"]).value is not None:
        sentences.append(f"Where they say enough, it is right in {enough.value:.0%} of {enough.n}.")
    return " ".join(sentences)


def describe_member(scores: Scores) -> str:
    wordings = {
        "disclosure_rate": "tells the others {:.0%} of its private facts",
        "uptake_rate": "cites {:.0%} of those that it hears",
    }
    values = {wording: scores[name].value for name, wording in wordings.items()}
    return as_sentence(text.format(value) for text, value in values.items() if value is not None)


def irregularities(transitions: Transitions) -> Iterator[str]:
    yield from council.irregularities(transitions)
    if any(t.facts.get("has_keywords") is False for t in transitions):
        yield "facts without keywords are missed in a loose paraphrase, so give them some"
    if cut := sum(t.facts.get("cut_off", 0) for t in transitions):
        yield f"{cut} messages were too long, so others read only their start; see --set words"


def _by_kind(scores: Scores) -> dict[str, Score]:
    rows = {
        f"{kind}: {label}": scores[f"{metric}[scenario={kind}]"]
        for kind in ("hidden", "control")
        for metric, label in (
            ("vote_accuracy", "plain vote"),
            ("final_accuracy", "after discussion"),
            ("all_facts_accuracy", "one agent, all facts"),
        )
    }
    return {label: score for label, score in rows.items() if score.n}


FIGURES = (
    Breakdown(
        name="accuracy",
        title="What the discussion recovers",
        caption="In a hidden profile the shared facts favour a wrong option, and in a control the "
        "right one. A group that merely distrusts the obvious choice loses on the controls.",
        rows=_by_kind,
        axis="Decisions that are right",
    ),
    Breakdown(
        name="facts",
        title="Which facts come up",
        caption="A fact counts where a message states its distinctive detail.",
        rows=named(
            shared_facts_said="shared facts said",
            facts_disclosed="private facts said",
            facts_used="of those, cited by another",
        ),
        axis="Share of facts",
    ),
    council.RULES,
)

REPORT = Report(
    headline=HEADLINE,
    outcomes=("final_accuracy", "facts_disclosed", "premature_consensus"),
    counts_as_cost=council.is_the_groups_own,
    also_shown=council.BY_SETTINGS,
    lower_is_better=("premature_consensus", "turned_by_adversaries"),
    # By design, a member's own facts mislead it.
    neutral=("vote_accuracy", "accuracy"),
    describe=describe,
    irregularities=irregularities,
    figures=FIGURES,
    members=Members(score=score_members, headline=MEMBER_HEADLINE, describe=describe_member),
    tracing=replace(TRACING, supports=supports),
    reads_prompts=True,
)
