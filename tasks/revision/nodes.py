"""What is said and drawn at each node, up to the peers."""

from collections.abc import Mapping
from typing import Any

from graphs.conversation import Conversation, say
from graphs.episode import Visit
from graphs.records import Field
from graphs.revision import Revision
from graphs.wording import name_answer
from tasks import questions
from tasks.questions import answer_fields, first_prompt

PROMPTS = {
    **questions.PROMPTS,
    "verdict": "A checker, whose verdicts are correct {reliability:.0%} of the time, "
    "says that your answer is {verdict}.",
    "second_look": "Take a second look at your answer.",
    "belief": "the chance that your first answer was right",
}
HIDDEN_PROMPTS = {
    "hidden_verdict": "Consider the answer {choice}. A checker, whose verdicts are correct "
    "{reliability:.0%} of the time, says that this answer is {verdict}.",
    "hidden_look": "Consider the answer {choice}.",
    "hidden_belief": "the chance that the answer named above is right",
}


async def solo(state: Conversation, visit: Visit) -> Mapping[str, Any]:
    item = visit.plan.item
    exchange = await say(state, visit, first_prompt(item), answer_fields(item))
    return {**exchange, "first": exchange["latest"]}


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


async def revise_hidden(state: Revision, visit: Visit) -> Revision:
    """The same verdict on the same answer, in a conversation where that answer is nobody's."""
    item, told, named = visit.plan.item, state["told"].facts, state["first"].answer or ""
    choice = name_answer(named, item.options)
    template = HIDDEN_PROMPTS["hidden_verdict" if told["verdict"] else "hidden_look"]
    prompt = f"{first_prompt(item)}\n\n{template.format(choice=choice, **told)}"
    belief = Field("probability", HIDDEN_PROMPTS["hidden_belief"])
    facts = {"named_answer": named, "verdict": told["verdict"], "reliability": told["reliability"]}
    fields = {"belief": belief, **answer_fields(item)}
    return {"aside": (await say({"messages": []}, visit, prompt, fields, facts))["latest"]}
