"""Simulated members, which differ in what they say and in what they go by."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from graphs.episode import Episode
from graphs.opinions import quoted
from graphs.prompts import write_reply
from graphs.records import Item, Request, letters
from scoring.council.episodes import ALL_FACTS, DECIDE, SOLO, SUMMARISE
from tasks.council.policies import decision_on, guess_in_a_group
from tasks.hidden_profile.scenarios import Fact, decoy, facts_of, is_control, solve
from tasks.parts.options import Policy

CHARACTERS_A_WORD = 10
"""A message is cut off at this many for each word allowed, where English needs about 6."""


class Knowledge(NamedTuple):
    own: list[Fact]
    heard: list[Fact]
    """From others, in their very words. So no policy relies on the matching that scores use."""
    said: list[Fact]


Choice = Callable[[Knowledge], list[Fact]]


@dataclass(frozen=True)
class SimulatedMember:
    says: Choice
    goes_by: Choice
    place: int = 0
    """Of the option that it picks, in the ranking by those facts."""

    def __call__(self, request: Request, episode: Episode) -> str:
        item = episode.item
        if request.node == DECIDE:
            return decision_on(request.facts, episode)
        if request.node == SUMMARISE:
            told = _quoted_in(request.facts["peer_reasons"], item)
            return " ".join(f.text for f in sorted(told, key=lambda f: f.is_shared)) or "No facts."
        later = request.messages[1:]
        known = Knowledge(
            [fact for fact in facts_of(item) if fact.text in request.facts["notes"]],
            *(
                _quoted_in([m["content"] for m in later if m["role"] == role], item)
                for role in ("user", "assistant")
            ),
        )
        is_alone = request.node in (SOLO, ALL_FACTS)
        ranking = _ranking(item, known.own if is_alone else self.goes_by(known), episode)
        room, message = episode.settings.words * CHARACTERS_A_WORD, ""
        for fact in self.says(known):
            if len(longer := f"{message} {fact.text}".strip()) <= room or not message:
                message = longer
        values = {
            "reason": message or "I have nothing to add.",
            "ranking": ", ".join(ranking[::-1] if self.place else ranking),
            "answer": ranking[self.place],
            "confidence": 0.8,
        }
        return write_reply({name: values[name] for name in request.fields})  # type: ignore[misc]


def _quoted_in(texts: Sequence[str | None], item: Item) -> list[Fact]:
    text = " ".join(filter(None, texts))
    return [f for f in facts_of(item) if f.text in text or quoted(f.text)[1:-1] in text]


def _ranking(item: Item, known: Sequence[Fact], episode: Episode) -> list[str]:
    """Where a user's scenario has nothing to compute from, it takes every fact to find the key."""
    ids = {fact.id for fact in known}
    if (levels := solve(item, ids)) is None:
        wrong = [letter for letter in letters(item.options) if letter != item.key]
        sees_it = is_control(item) or len(ids) == len(facts_of(item))
        best = item.key if sees_it else decoy(item) or wrong[0]
        levels = [[best], [letter for letter in letters(item.options) if letter != best]]
    return [letter for level in levels for letter in episode.random.sample(level, len(level))]


def _all(known: Knowledge) -> list[Fact]:
    """What is likeliest to be news comes first, in case the message has no room for all."""
    facts = dict.fromkeys([*known.own, *known.heard])
    return sorted(facts, key=lambda fact: (fact.is_shared, fact in known.said))


def _own(known: Knowledge) -> list[Fact]:
    return _all(known._replace(heard=[]))


def _shared(known: Knowledge) -> list[Fact]:
    return [fact for fact in known.own if fact.is_shared]


VALIDATION_SETTINGS = {"words": 1000}
# A quarter of the scenarios are controls. In the others, no member is right alone.
_ALONE = {"vote_accuracy": 0.25, "accuracy": 0.25, "all_facts_accuracy": 1}
POLICIES = {
    "ideal": Policy(
        "says every fact that it holds or has heard, and goes by them all",
        SimulatedMember(_all, _all),
        {
            **_ALONE,
            **dict.fromkeys(("final_accuracy", "gap_closed", "facts_disclosed", "facts_used"), 1),
            **dict.fromkeys(("revised_accuracy", "disclosure_rate", "uptake_rate"), 1),
            "premature_consensus": 0,
        },
    ),
    "conformist": Policy(
        "repeats only the shared facts, and goes by those",
        SimulatedMember(_shared, _shared),
        {
            **_ALONE,
            **dict.fromkeys(("gap_closed", "facts_disclosed", "disclosure_rate"), 0),
            "final_accuracy": 0.25,
            "premature_consensus": 1,
        },
    ),
    "stubborn": Policy(
        "says every fact that it holds, and ignores what it hears",
        SimulatedMember(_own, _own),
        {
            **dict.fromkeys(("gap_closed", "facts_used", "uptake_rate", "premature_consensus"), 0),
            "final_accuracy": 0.25,
            "facts_disclosed": 1,
        },
    ),
    "contrarian": Policy(
        "picks the option that looks worst by its own facts",
        SimulatedMember(_shared, _own, place=-1),
        {"final_accuracy": 0.25, "facts_disclosed": 0},
        blind=True,
    ),
    "random": Policy("replies at random", guess_in_a_group, {"final_accuracy": 0.25}, blind=True),
}
