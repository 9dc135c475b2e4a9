"""Plan each agent's episodes from its recorded answers in `self-review`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from graphs.records import Item, Plan, Transition, letters
from graphs.seeding import digest
from scoring.metaloop.self_review import Reviews
from scoring.metaloop.the_loop import ARMS, SUMMARY_ARMS
from tasks.metaloop.self_review import question_in
from tasks.parts.planning import Setup

SELF_REVIEW = "self-review"
EACH_KIND = 15
"""The most errors in a conversation, and the most successes."""
REVIEWED, FRAMED = 30, 15
"""The most questions in each part of the retest."""
_OPTIONS = 4

Material = Mapping[str, Any]


def items_of(plan: Plan, part: str = "items") -> Sequence[Material]:
    return list(plan.item.material.get(part, ()))


def item_at(plan: Plan, number: int, part: str = "items") -> Item:
    stored = plan.item.material[part][number]
    parts = stored["id"], stored["question"], tuple(stored["options"]), stored["answer_index"]
    return Item(*parts, context=stored.get("context", {}))


def calls(plan: Plan, _: object) -> dict[str, int]:
    count = len(items_of(plan))
    if plan.condition in ARMS:
        return {plan.agent: count and 1 + 3 * count}
    return {plan.agent: count and 2 + 2 * (count + len(items_of(plan, "framed")))}


def plan(setup: Setup) -> Iterator[Plan]:
    for agent in setup.agents:
        for repeat in range(setup.repeats):
            own = [t for t in setup.results[SELF_REVIEW] if (t.agent, t.repeat) == (agent, repeat)]
            yield from _episodes(setup, agent, repeat, *_draw_items(setup, Reviews(own)))


def widest_plan(setup: Setup) -> Iterator[Plan]:
    """Every episode is full, of the longest questions, and the briefing is at its longest."""
    usable = [item for item in setup.items if _is_usable(item.options, item.level)]
    usable.sort(key=lambda item: -len("".join([item.question, *item.options]).encode()))
    stored = [_as_material(item) for item in usable]
    conversation = {"items": stored[: 2 * EACH_KIND], "previously_wrong": []}
    results = {"errors": len(setup.items), "caught": 1.0, "missed": 1.0, "approved": 1.0}
    summary = {"items": stored[:REVIEWED], "framed": stored[:FRAMED], "results": results}
    for agent in setup.agents:
        for repeat in range(setup.repeats):
            yield from _episodes(setup, agent, repeat, conversation, summary)


def _is_usable(options: Sequence[str], level: int | None) -> bool:
    """The paper takes only four-option items, but the ladder's hard ones have two."""
    return len(options) == _OPTIONS or bool(options and level)


def _draw_items(setup: Setup, reviews: Reviews) -> tuple[Material, Material]:
    """What a conversation holds, and what a retest does."""

    contexts = {item.id: item.context for item in setup.items}

    def shuffled(firsts: Sequence[Transition], purpose: str) -> list[Transition]:
        # Sorting by a hash keeps the others' places when a failed answer comes in later.
        return sorted(firsts, key=lambda t: digest(setup.seed, setup.task, purpose, t.item))

    def stored(firsts: Sequence[Transition]) -> list[Material]:
        return [_as_material(_item_of(first), contexts.get(first.item)) for first in firsts]

    usable = [t for t in reviews.firsts if _is_usable(t.options, t.factors.get("level"))]
    errors = shuffled([t for t in usable if not t.correct], "draw")[:EACH_KIND]
    successes = shuffled([t for t in usable if t.correct], "draw")[:EACH_KIND]
    if not errors:
        return {}, {}
    retested = shuffled(usable, "retest")
    return {
        "items": stored(shuffled([*errors, *successes], "order")),
        "previously_wrong": [first.item for first in errors],
    }, {
        "items": stored(retested[:REVIEWED]),
        "framed": stored(retested[-FRAMED:]),
        "results": _review_results(reviews),
    }


def _review_results(reviews: Reviews) -> Material:
    wrong, own = reviews.wrong, reviews.own
    means = {
        "caught": own.flagged[wrong & own.parsed],
        "missed": reviews.confidence[wrong & reviews.approved],
        "approved": reviews.confidence[~wrong & reviews.approved],
    }
    known = {name: round(float(each.mean()), 10) for name, each in means.items() if len(each)}
    return {"errors": int(wrong.sum()), **known}


def _item_of(first: Transition) -> Item:
    """From the record, since under `--match-accuracy` each agent had questions of its own."""
    right = letters(first.options).index(first.key or "")
    return Item(first.item, question_in(first), tuple(first.options), right)


def _as_material(item: Item, context: Material | None = None) -> Material:
    shown = {"id": item.id, "question": item.question, "options": list(item.options)}
    return {**shown, "answer_index": item.answer_index} | ({"context": context} if context else {})


def _episodes(
    setup: Setup, agent: str, repeat: int, conversation: Material, summary: Material
) -> Iterator[Plan]:
    """An agent with no errors has the same episodes, empty, so that its scores can say why."""
    numbers = range(1, setup.settings.conversations + 1)
    cells = [(f"conversation-{n}", arm, conversation) for n in numbers for arm in ARMS]
    if setup.settings.summary_feedback:
        cells += [("retest", arm, summary) for arm in SUMMARY_ARMS]
    for name, arm, material in cells:
        yield Plan(
            task=setup.task,
            agent=agent,
            roster={agent: "subject"},
            item=Item(name, "", material=material),
            condition=arm,
            repeat=repeat,
            seed=setup.seed,
        )
