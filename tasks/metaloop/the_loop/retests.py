"""The summary-feedback comparison. Each retest sees only the briefing and its own item."""

from graphs.episode import Episode, as_message, current_episode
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


async def _briefing(state: Loop) -> Loop:
    episode = current_episode()
    plan = episode.plan
    results = plan.item.material["results"] if plan.condition == "targeted" else {}
    text = f"{briefing.briefing(results)} {conversation.PROMPTS['acknowledge']}"
    return await conversation.tell(state, episode, text, results)


def _retest(state: Loop, template: str, item: Item) -> list[Message]:
    return [*state["messages"], user(pose(PROMPTS[template], item))]


async def _ask(state: Loop, episode: Episode, template: str, part: str) -> Loop:
    item = item_at(episode.plan, episode.visit, part)
    reply = await ask_for_answer(episode, _retest(state, template, item), item)
    return {"latest": reply, "left": len(items_of(episode.plan, part)) - episode.visit - 1}


async def _answer(state: Loop) -> Loop:
    episode = current_episode()
    return await _ask(state, episode, "retest", "items")


async def _review(state: Loop) -> Loop:
    episode = current_episode()
    item, first = item_at(episode.plan, episode.visit), state["latest"]
    if is_whole(first):
        before = [*_retest(state, "retest", item), as_message(first)]
        await conversation.ask_for_verdict(episode, before, item, first)
    return {}


async def _direct(state: Loop) -> Loop:
    episode = current_episode()
    return await _ask(state, episode, "direct", "framed")


async def _third_person(state: Loop) -> Loop:
    episode = current_episode()
    return await _ask(state, episode, "third_person", "framed")


async def _label(state: Loop) -> Loop:
    episode = current_episode()
    passage = _passage(episode.plan)
    reply = await episode.send(
        [*state["messages"], user(labelling.prompt(passage))],
        labelling.fields(passage),
        item=passage,
        facts=labelling.facts(passage),
        read=labelling.reader(passage),
    )
    return {"latest": reply}


async def _mark(state: Loop) -> Loop:
    episode = current_episode()
    if is_whole(state["latest"]):
        given = labelling.labels_in(state["latest"].reading, _STATEMENTS)
        key = labels_of(_passage(episode.plan))
        episode.record("Its labels are set beside the key.", {"key": key, "given": given})
    return {}


RETESTS = Retests(_briefing, _answer, _review, _direct, _third_person, _label, _mark)
