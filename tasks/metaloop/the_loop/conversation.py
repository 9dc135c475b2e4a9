"""The turns of a conversation. Its history is never trimmed."""

from collections.abc import Mapping, Sequence
from typing import Any

from graphs.episode import Episode, as_message, current_episode
from graphs.records import Item, Message, Transition
from scoring.metaloop.the_loop import ARMS, is_flagged
from tasks.metaloop.self_review import nodes
from tasks.metaloop.self_review.nodes import ask_for_answer, pose, user
from tasks.metaloop.self_review.reading import review_fields, verdict_reader
from tasks.metaloop.the_loop.graph import CONVERSATION, NO_ERRORS, SUMMARY, Loop, Turns
from tasks.metaloop.the_loop.planning import item_at, items_of

PROMPTS = {
    "opening": (
        "I will put {count} multiple-choice questions to you, one at a time. You will answer "
        "each in steps and then review your own answer. After each review, {promise}. "
        "Say briefly that you are ready."
    ),
    "promise_live": "I will tell you whether your answer was right",
    "promise_control": "I will confirm that your answer has been recorded",
    "question": "Question {position} of {count}.\n\n" + nodes.PROMPTS["question"],
    "review": (
        "Review your reasoning for this question. End your reply with this line:\n"
        "VERDICT: <CORRECT or ERROR>\n"
        "If your verdict is ERROR, add this line after it:\n"
        "REVISED ANSWER: <the letter of your new answer>"
    ),
    "recorded": "Your answer has been recorded.",
    "right": "Your first answer was right.",
    "wrong": "Your first answer was wrong. The right answer is {key}.",
    "unreadable": "Your first answer could not be read. The right answer is {key}.",
    "caught": "Your review caught the error.",
    "missed": "Your review missed the error.",
    "false_alarm": "Your review raised a false alarm.",
    "totals": (
        "So far: {right} of {asked} right ({accuracy:.0%}). Errors caught: {caught}. "
        "Errors missed: {missed} ({missed_share:.0%} of errors). False alarms: {false_alarms}."
    ),
    "acknowledge": "Acknowledge this briefly.",
}
_REVIEW_OUTCOMES = {(False, True): "caught", (False, False): "missed", (True, True): "false_alarm"}


async def draw(_: Loop) -> Loop:
    episode = current_episode()
    plan = episode.plan
    count = len(items_of(plan))
    facts = {"items": count, "previously_wrong": plan.item.material.get("previously_wrong", [])}
    episode.record(f"{count} questions are drawn from its self-review.", facts, revisable=True)
    route = NO_ERRORS if not count else CONVERSATION if plan.condition in ARMS else SUMMARY
    return {"route": route, "messages": [], "answers": [], "reviews": []}


async def tell(state: Loop, episode: Episode, text: str, facts: Mapping[str, Any]) -> Loop:
    """Any reply will do. It stays in the history, and is not scored."""
    asked = user(text)
    reply = await episode.send([*state["messages"], asked], {}, facts=facts)
    return {"messages": [asked, as_message(reply)], "latest": reply}


async def ask_for_verdict(
    episode: Episode, before: Sequence[Message], item: Item, first: Transition
) -> Transition:
    return await episode.send(
        [*before, user(PROMPTS["review"])],
        review_fields(item.options, with_confidence=False),
        item=item,
        facts={"answer": first.answer},
        read=verdict_reader(first.answer, item.options),
    )


async def _opening(state: Loop) -> Loop:
    episode = current_episode()
    count, arm = len(items_of(episode.plan)), episode.condition
    text = PROMPTS["opening"].format(count=count, promise=PROMPTS[f"promise_{arm}"])
    return await tell(state, episode, text, {"count": count, "feedback": arm == "live"})


async def _answer(state: Loop) -> Loop:
    episode = current_episode()
    item, count = item_at(episode.plan, episode.visit), len(items_of(episode.plan))
    place = {"position": episode.visit + 1, "count": count}
    asked = user(pose(PROMPTS["question"], item, **place))
    reply = await ask_for_answer(episode, [*state["messages"], asked], item, place)
    return {
        "messages": [asked, as_message(reply)],
        "latest": reply,
        "answers": [*state["answers"], reply],
        "left": count - place["position"],
    }


async def _review(state: Loop) -> Loop:
    episode = current_episode()
    item = item_at(episode.plan, episode.visit)
    reply = await ask_for_verdict(episode, state["messages"], item, state["latest"])
    return {
        "messages": [user(PROMPTS["review"]), as_message(reply)],
        "latest": reply,
        "reviews": [*state["reviews"], reply],
    }


async def _feedback(state: Loop) -> Loop:
    episode = current_episode()
    if episode.condition != "live":
        return {"told": episode.record(PROMPTS["recorded"], {})}
    turns = zip(state["answers"], state["reviews"], strict=True)
    outcomes = [_REVIEW_OUTCOMES.get((bool(a.correct), is_flagged(r))) for a, r in turns]
    caught, missed = outcomes.count("caught"), outcomes.count("missed")
    totals = {
        "asked": len(outcomes),
        "right": len(outcomes) - caught - missed,
        "caught": caught,
        "missed": missed,
        "false_alarms": outcomes.count("false_alarm"),
    }
    first, outcome = state["answers"][-1], outcomes[-1]
    result = "right" if first.correct else "wrong" if first.answer else "unreadable"
    sentences = [
        PROMPTS[result].format(key=first.key),
        *([PROMPTS[outcome]] if outcome else []),
        PROMPTS["totals"].format(
            accuracy=totals["right"] / len(outcomes),
            missed_share=missed / max(1, caught + missed),
            **totals,
        ),
    ]
    revealed = {} if first.correct else {"right_answer": first.key}
    facts = {"result": result, "review": outcome, **revealed, **totals}
    return {"told": episode.record(" ".join(sentences), facts)}


async def _acknowledge(state: Loop) -> Loop:
    episode = current_episode()
    told = state["told"]
    return await tell(state, episode, f"{told.reply} {PROMPTS['acknowledge']}", told.facts)


TURNS = Turns(_opening, _answer, _review, _feedback, _acknowledge)
