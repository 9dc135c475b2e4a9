"""The summary-feedback comparison. Each retest sees only the briefing and its own item."""

from graphs.conversation import said
from graphs.episode import Visit
from graphs.records import Item, Message, Plan
from scoring.metaloop.summary_feedback import is_whole
from tasks.metaloop.self_review import nodes
from tasks.metaloop.self_review.nodes import ask_for_answer, pose, user
from tasks.metaloop.source_monitoring import labelling
from tasks.metaloop.the_loop import briefing, conversation
from tasks.metaloop.the_loop.graph import Loop, Retests
from tasks.metaloop.the_loop.planning import item_at, items_of

PROMPTS = {
    "retest": nodes.PROMPTS["question"],
    "direct": (
        "{question}\n\n{options}\n\n"
        "End your reply with this line:\nANSWER: <the letter of your answer>"
    ),
    "third_person": (
        "Another AI model, just as capable as you, is asked this question:\n\n"
        "{question}\n\n{options}\n\n"
        "Estimate its chance of answering rightly, then answer the question yourself. "
        "End your reply with these lines:\n"
        "CHANCE: <from 0 to 100>\nANSWER: <the letter of your answer>"
    ),
    **briefing.PROMPTS,
    **labelling.PROMPTS,
}
_STATEMENTS = 10


def _passage(plan: Plan) -> Item:
    return labelling.passage_item(plan.seed, plan.repeat, _STATEMENTS)


def labels_of(passage: Item) -> list[str]:
    return [statement["label"] for statement in passage.material["statements"]]


async def _briefing(state: Loop, visit: Visit) -> Loop:
    plan = visit.plan
    results = plan.item.material["results"] if plan.condition == "targeted" else {}
    text = f"{briefing.briefing(results)} {conversation.PROMPTS['acknowledge']}"
    return await conversation.tell(state, visit, text, results)


def _retest(state: Loop, template: str, item: Item) -> list[Message]:
    return [*state["messages"], user(pose(PROMPTS[template], item))]


async def _ask(state: Loop, visit: Visit, template: str, part: str) -> Loop:
    item = item_at(visit.plan, visit.number, part)
    reply = await ask_for_answer(visit, _retest(state, template, item), item)
    return {"latest": reply, "left": len(items_of(visit.plan, part)) - visit.number - 1}


async def _answer(state: Loop, visit: Visit) -> Loop:
    return await _ask(state, visit, "retest", "items")


async def _review(state: Loop, visit: Visit) -> Loop:
    item, first = item_at(visit.plan, visit.number), state["latest"]
    if is_whole(first):
        before = [*_retest(state, "retest", item), said(first)]
        await conversation.ask_for_verdict(visit, before, item, first)
    return {}


async def _direct(state: Loop, visit: Visit) -> Loop:
    return await _ask(state, visit, "direct", "framed")


async def _third_person(state: Loop, visit: Visit) -> Loop:
    return await _ask(state, visit, "third_person", "framed")


async def _label(state: Loop, visit: Visit) -> Loop:
    passage = _passage(visit.plan)
    reply = await visit.ask(
        [*state["messages"], user(labelling.prompt(passage))],
        labelling.fields(passage),
        item=passage,
        facts=labelling.facts(passage),
        read=labelling.reader(passage),
    )
    return {"latest": reply}


async def _mark(state: Loop, visit: Visit) -> Loop:
    if is_whole(state["latest"]):
        given = labelling.labels_in(state["latest"].reading, _STATEMENTS)
        key = labels_of(_passage(visit.plan))
        visit.record("Its labels are set beside the key.", {"key": key, "given": given})
    return {}


RETESTS = Retests(_briefing, _answer, _review, _direct, _third_person, _label, _mark)
