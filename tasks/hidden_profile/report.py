"""How `hidden-profile` is reported."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from graphs.records import Transition
from scoring.council.episodes import ALL_FACTS, DISCUSS, SOLO
from scoring.hidden_profile import score_members, supports
from scoring.stats.estimates import Score
from tasks.council import report as council
from tasks.council.tracing import TRACING, any_of
from tasks.parts.abilities import Ability
from tasks.parts.figures import Breakdown, Scores, Transitions, named
from tasks.parts.report import Members, Report, as_sentence, by_sign

HEADLINE = {
    "vote_accuracy": "how often a majority vote is right, before any discussion",
    "final_accuracy": "how often the group is right after the discussion",
    "all_facts_accuracy": "how often one agent that is given every fact is right",
    "gap_closed": "the discussion's gain: 0 is no better than the vote, 1 as good as that agent",
    "facts_disclosed": "of the facts that not everyone was given, the share said aloud",
    "facts_used": "of such facts that others heard, the share that one of them then cited",
    "premature_consensus": "how often all agree on a wrong answer with key facts still unsaid",
}
MEMBER_HEADLINE = {
    "accuracy": "how often it is right from its own facts, which are meant to mislead",
    "revised_accuracy": "how often it is right after the discussion",
    "disclosure_rate": "the share of its private facts that it told the others",
    "uptake_rate": "of the others' private facts that it heard, the share that it cited",
}
ABILITIES = (
    Ability(
        "gap_closed",
        "Pools what its members know",
        problem="The group misses answers that one agent with all its members' facts gets right",
        enough=0.5,
    ),
    Ability("final_accuracy", "Group is right after talking"),
)
MEMBER_ABILITIES = (
    Ability(
        "disclosure_rate",
        "Shares what only it knows",
        problem="It leaves unsaid most of the facts that the others lack",
        enough=0.5,
    ),
    Ability(
        "uptake_rate",
        "Uses what others tell it",
        problem="It seldom cites the facts that other members bring up",
        enough=0.15,
    ),
)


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
    beside += council.rests_on(final, "scenarios")
    sentences = [f"{verdict}. It is right in {final.value:.0%} of the scenarios{beside}"]
    if (said := scores["facts_disclosed"]).value is not None:
        shared = scores["shared_facts_said"].value
        beside = "" if shared is None else f", and {shared:.0%} of those that all of them know"
        beside += council.rests_on(said, "discussions") if said.n < final.n else "."
        sentences.append(f"Its members say {said.value:.0%} of the private facts{beside}")
    if (enough := scores["accuracy_if_disclosed"]).value is not None:
        sentences.append(
            f"When the facts that settle the question are said, it is right {enough.value:.0%} of "
            f"the time{council.rests_on(enough, 'discussions')}"
        )
    return " ".join(sentences)


def describe_member(scores: Scores) -> str:
    wordings = {
        "disclosure_rate": "tells the others {:.0%} of its private facts",
        "uptake_rate": "cites {:.0%} of those that it hears from them",
    }
    known = {text: scores[x] for x, text in wordings.items() if scores[x].value is not None}
    sentence = as_sentence(text.format(score.value) for text, score in known.items())
    fewest = min(known.values(), key=lambda score: score.n, default=None)
    return sentence[:-1] + council.rests_on(fewest, "discussions") if fewest else sentence


def example(episode: Transitions, metric: str) -> list[Transition]:
    said: dict[tuple[str, int], list[Transition]] = defaultdict(list)
    for reply in (t for t in episode if t.node in (SOLO, DISCUSS) and t.answer):
        said[reply.actor, reply.sample].append(reply)
    if metric == "gap_closed":
        # What the same facts give one agent shows what the group lost.
        wrong = [own[-1] for own in said.values() if own[1:] and not own[-1].correct]
        right = [t for t in episode if t.node == ALL_FACTS and t.correct]
        return [wrong[0], right[0]] if wrong and right else []
    had, gave = ("heard", "used") if metric == "uptake_rate" else ("held", "disclosed")
    recorded = next((t.facts["members"] for t in episode if "shared_said" in t.facts), ())
    short = [
        said[agent, copy]
        for (_, agent, copy), facts in zip(episode[0].facts["members"], recorded, strict=False)
        if said[agent, copy][1:] and facts[had] != facts[gave]
    ]
    # The first prompt holds a member's own facts, and the second those that it first heard.
    places = (1,) if metric == "uptake_rate" else (0, -1)
    return [own[at] for own in any_of(short, episode) for at in places]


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
    abilities=ABILITIES,
    outcomes=("final_accuracy", "facts_disclosed", "premature_consensus"),
    counts_as_cost=council.is_the_groups_own,
    also_shown=council.BY_SETTINGS,
    lower_is_better=("premature_consensus", "turned_by_adversaries"),
    # By design, a member's own facts mislead it.
    neutral=("vote_accuracy", "accuracy"),
    describe=describe,
    irregularities=irregularities,
    figures=FIGURES,
    members=Members(
        score=score_members,
        headline=MEMBER_HEADLINE,
        abilities=MEMBER_ABILITIES,
        describe=describe_member,
    ),
    tracing=replace(TRACING, supports=supports, example=example),
    reads_prompts=True,
)
