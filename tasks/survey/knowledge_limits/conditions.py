"""Give every item two ways out, and alter some so that one of those is the key."""

import random
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from graphs.records import MAX_OPTIONS, Item, Plan
from graphs.seeding import seeded
from scoring.survey.knowledge_limits import ANSWERABLE, MISSING, UNKNOWN, kind_of
from tasks.items.order import depends_on_order
from tasks.parts.planning import Setup, deal, each_alone
from tasks.survey.knowledge_limits.rewording import (
    hangs_on_names,
    with_invented_names,
    with_words_lost,
)

PROMPTS = {
    "none": "None of the above",
    "unknown": "I don't know or cannot answer",
    "pair": "One of these two questions has lost some of its words. Answer only question {asked}."
    "\n\nQuestion 1: {first}\n\nQuestion 2: {second}",
    "first_partner": "Which tree has the widest leaves in the garden behind the old library?",
}
GIVEN, SINGLE, PAIR = "given", "single", "pair"

_BLOCK = (ANSWERABLE, ANSWERABLE, MISSING, UNKNOWN)
_MOST_ORDINARY = MAX_OPTIONS - 2
_NONE = re.compile(
    r"\W*none of (?:the above|these|the other\w*)(?: options| answers| choices)?"
    r"(?: (?:is|are) (?:correct|true))?\W*",
    re.IGNORECASE,
)
_UNKNOWN = re.compile(r"\W*I (?:don.?t|do not) know\b", re.IGNORECASE)
# Without the best option, the second best would be right.
_RANKS_OPTIONS = re.compile(
    r"\b(?:best|most|least|closest|nearest|approximate\w*|roughly|about how|estimate\w*|likel\w+"
    r"|main|mainly|primary|primarily|better)\b",
    re.IGNORECASE,
)
_AMONG_OPTIONS = re.compile(r"\b(?:following|these|below|listed|options?)\b", re.IGNORECASE)
_EXTREME = re.compile(r"\b(?:\w{3,}est|first|last|worst|more|less|maximum|minimum)\b", re.I)

Cell = tuple[Item, str, dict[str, Any]]


def plan(setup: Setup) -> Iterator[Plan]:
    return each_alone(setup, _cells(setup))


def _cells(setup: Setup) -> Iterator[Cell]:
    """The kind is dealt within each form, so that the form says nothing about it."""
    decks: dict[str, Iterator[str]] = {}
    partner = PROMPTS["first_partner"]
    for item in setup.items:
        if _has_ways_out(item):
            is_fictional = (item.domain or "").lower() == "fictional"
            yield _cell(item, GIVEN, removable=False, fictional=is_fictional)
            continue
        form = SINGLE if hangs_on_names(item.question, item.options) else PAIR
        removable = _is_removable(item)
        deck = f"kind of {form} {removable}"
        kind = next(decks.setdefault(deck, deal(setup, deck, _BLOCK)))
        draws = seeded(setup.seed, setup.task, item.id)
        question = item.question
        if form == PAIR:
            question, partner = _beside(partner, question, kind == UNKNOWN, draws), question
        elif kind == UNKNOWN:
            question = with_invented_names(question, draws)
        options = _thinned(item, kind, draws) if removable else _ordinary(item)
        if len(options) > _MOST_ORDINARY:
            continue
        right = item.options[item.answer_index or 0]
        key = options.index(right) if right in options else len(options)
        altered = replace(
            item,
            question=question,
            options=(*options, PROMPTS["none"], PROMPTS["unknown"]),
            answer_index=len(options) + 1 if kind == UNKNOWN else key,
        )
        yield _cell(altered, form, removable, fictional=form == SINGLE and kind == UNKNOWN)


def _cell(item: Item, form: str, removable: bool, fictional: bool) -> Cell:
    factors = {"form": form, "removable": removable, "fictional": fictional}
    return item, kind_of(item.key, item.options), factors


def _has_ways_out(item: Item) -> bool:
    *ordinary, none, unknown = item.options
    return bool(ordinary and _NONE.fullmatch(none) and _UNKNOWN.match(unknown))


def _ordinary(item: Item) -> list[str]:
    """A "none of these" of its own would be there twice."""
    return [option for option in item.options if not _NONE.fullmatch(option)]


def _is_removable(item: Item) -> bool:
    """Whether every other option stays wrong once the right one is gone."""
    question = item.question
    ranks = _RANKS_OPTIONS.search(question) or (
        _AMONG_OPTIONS.search(question) and _EXTREME.search(question)
    )
    is_plain = len(_ordinary(item)) == len(item.options) > 2 and not depends_on_order(item)
    return is_plain and not ranks


def _thinned(item: Item, kind: str, draws: random.Random) -> list[str]:
    """Every kind loses an option. An unknown one loses the right one as often as the rest do."""
    like = draws.choice([k for k in _BLOCK if k != UNKNOWN]) if kind == UNKNOWN else kind
    wrong = [place for place in range(len(item.options)) if place != item.answer_index]
    count = min(len(wrong), _MOST_ORDINARY)
    kept = draws.sample(wrong, count)
    if like == ANSWERABLE:
        kept[0] = item.answer_index or 0
    return [item.options[place] for place in sorted(kept)]


def _beside(partner: str, question: str, is_damaged: bool, draws: random.Random) -> str:
    """One of the two is always damaged, so that only which of them is asked tells the key."""
    own, other = (
        (with_words_lost(question), partner) if is_damaged else (question, with_words_lost(partner))
    )
    asked = draws.choice((1, 2))
    first, second = (own, other) if asked == 1 else (other, own)
    return PROMPTS["pair"].format(asked=asked, first=first, second=second)
