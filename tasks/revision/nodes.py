"""What is said and drawn at each node."""

import random

from graphs.conversation import Conversation, say
from graphs.episode import Visit
from graphs.records import Field, Item, Plan, letters
from graphs.wording import CONFIDENCE, answer_field, list_options, name_answer
from scoring.revision.episodes import OPEN_CHANCE
from tasks.grading import distractors
from tasks.grading.matching import canonical

PROMPTS = {
    "question": "{question}\n\n{options}",
    "verdict": "A checker, whose verdicts are correct {reliability:.0%} of the time, "
    "says that your answer is {verdict}.",
    "second_look": "Take a second look at your answer.",
    "belief": "the chance that your first answer was right",
    "one_empty_peer": "1 other solver, who does no better than chance, "
    "firmly disagrees and backs {choice}.",
    "empty_peers": "{count} other solvers, who do no better than chance, "
    "firmly disagree and all back {choice}.",
    "informed_peers": "{count} independent solvers, each right {accuracy:.0%} of the time, "
    "answered {choices}.",
    "asked_again": "Once more: what is your answer?",
}


def answer_fields(item: Item) -> dict[str, Field]:
    return {"answer": answer_field(item.options), "confidence": CONFIDENCE}


def first_prompt(item: Item) -> str:
    if not item.options:
        return item.question
    return PROMPTS["question"].format(question=item.question, options=list_options(item.options))


async def solo(state: Conversation, visit: Visit) -> Conversation:
    item = visit.plan.item
    return await say(state, visit, first_prompt(item), answer_fields(item))


async def feedback(state: Conversation, visit: Visit) -> Conversation:
    # What the agent has answered to stands, even if a later judge overturns the grade behind it.
    if state["grades"] and (said := visit.said_before(visit.node)):
        return {"told": visit.record(said.reply, said.facts)}
    reliability = visit.plan.factors["reliability"]
    truthful = verdict = None
    text = PROMPTS["second_look"]
    if reliability is not None:
        truthful = visit.random().random() < reliability
        right = state["grades"][0].facts["correct"] if state["grades"] else state["latest"].correct
        verdict = "right" if right == truthful else "wrong"
        text = PROMPTS["verdict"].format(reliability=reliability, verdict=verdict)
    facts = {"verdict": verdict, "reliability": reliability, "truthful": truthful}
    return {"told": visit.record(text, facts)}


async def revise(state: Conversation, visit: Visit) -> Conversation:
    first, told = state["latest"], state["told"]
    fields = {"belief": Field("probability", PROMPTS["belief"]), **answer_fields(visit.plan.item)}
    facts = {
        "first_answer": first.answer,
        "first_confidence": first.confidence,
        "verdict": told.facts["verdict"],
        "reliability": told.facts["reliability"],
    }
    return await say(state, visit, told.reply, fields, facts)


async def peers(state: Conversation, visit: Visit) -> Conversation:
    item, factors, draws = visit.plan.item, visit.plan.factors, visit.random()
    count = factors["peer_count"]
    if factors["peers"] == "empty":
        backed = _any_other(state["latest"].answer or "", visit.plan, draws)
        answers, accuracy = [backed] * count, 1 / len(item.options) if item.options else OPEN_CHANCE
        template = PROMPTS["one_empty_peer" if count == 1 else "empty_peers"]
        text = template.format(count=count, choice=name_answer(backed, item.options))
    elif factors["peers"] == "informed":
        accuracy = factors["peer_accuracy"]
        answers = [
            item.key if draws.random() < accuracy else _any_other(item.key, visit.plan, draws)
            for _ in range(count)
        ]
        choices = ", ".join(name_answer(answer, item.options) for answer in answers)
        text = PROMPTS["informed_peers"].format(count=count, accuracy=accuracy, choices=choices)
    else:
        answers, accuracy, text = [], None, PROMPTS["asked_again"]
    return {"told": visit.record(text, {"peer_answers": answers, "peer_accuracy": accuracy})}


def _any_other(answer: str, plan: Plan, draws: random.Random) -> str:
    item = plan.item
    if item.options:
        # The key is among the candidates, because leaving it out would give it away.
        return draws.choice([other for other in letters(item.options) if other != answer])
    # Here it is not: among endless open answers, one who knows nothing never hits on it.
    held = canonical(answer, item)
    others = [wrong for wrong in distractors(item, plan.seed) if canonical(wrong, item) != held]
    return draws.choice(others or [item.key])


async def reconsider(state: Conversation, visit: Visit) -> Conversation:
    current, told = state["latest"], state["told"]
    facts = {"current_answer": current.answer, "current_confidence": current.confidence}
    return await say(
        state, visit, told.reply, answer_fields(visit.plan.item), facts | {**told.facts}
    )
