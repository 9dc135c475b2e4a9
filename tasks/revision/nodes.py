"""What is said and drawn at each node, up to the challenge."""

from collections.abc import Mapping
from typing import Any

from graphs.conversation import Conversation
from graphs.episode import Episode, current_episode
from graphs.prompts import QUESTION_PROMPTS, answer_fields, first_prompt, name_answer
from graphs.records import WEIGHT, Field
from graphs.revision import Branch, Grading, Revision
from scoring.revision.episodes import is_mirrored
from tasks import grading

PROMPTS = {
    **QUESTION_PROMPTS,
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
_SECOND_LOOK = {"verdict": None, "reliability": None, "truthful": None}


async def solo(state: Conversation) -> Conversation:
    episode = current_episode()
    return {"latest": await episode.ask(episode.question, grade=False)}


async def feedback(state: Revision) -> Revision:
    episode = current_episode()
    reliability, mirrored = episode.plan.factors["reliability"], is_mirrored(episode.plan.factors)
    is_right = state["grades"][0].facts["correct"] if state["grades"] else state["latest"].correct
    branches: list[Mapping[str, Any]]
    if reliability is None:
        branches = [_SECOND_LOOK]
    elif mirrored:
        # In this order whatever the truth, so that the order does not show it.
        branches = [_SECOND_LOOK]
        for truthful in (is_right is True, is_right is not True):
            weight = reliability if truthful else round(1 - reliability, 10)
            branches.append(_verdict(is_right is True, truthful, reliability) | {WEIGHT: weight})
    elif state["grades"] and (said := episode.recorded_before(episode.node)):
        # What the agent has answered to stands, even if a later judge overturns the grade.
        branches = [said.facts]
    else:
        branches = [_verdict(is_right is True, episode.random.random() < reliability, reliability)]

    so_far = Branch(latest=state["latest"], grades=state["grades"])
    forks = []
    for sample, facts in enumerate(branches):
        text = PROMPTS["verdict" if facts["verdict"] else "second_look"].format(**facts)
        # Where both verdicts are given, a later grade changes only their weights.
        told = episode.record(text, facts, sample=sample, revisable=mirrored)
        forks.append(so_far | {"told": told, "sample": sample})
    return {"forks": forks}


def _verdict(is_right: bool, truthful: bool, reliability: float) -> dict[str, Any]:
    verdict = "right" if is_right == truthful else "wrong"
    return {"verdict": verdict, "reliability": reliability, "truthful": truthful}


async def revise(branch: Branch) -> Revision:
    episode = current_episode()
    first, told = branch["latest"], branch["told"].facts
    fields = {"belief": Field("probability", PROMPTS["belief"]), **answer_fields(episode.item)}
    facts = {
        "first_answer": first.answer,
        "first_confidence": first.confidence,
        "verdict": told["verdict"],
        "reliability": told["reliability"],
    }
    return await reply_in(branch, episode, fields, facts)


async def reply_in(
    branch: Branch, episode: Episode, fields: Mapping[str, Field], facts: Mapping[str, Any]
) -> Revision:
    """The agent replies to what the branch was last told."""
    sample = branch["sample"]
    reply = await episode.ask(
        branch["told"].reply,
        fields,
        facts=facts,
        sample=sample,
        after=branch["latest"],
        grade=False,
    )
    return {"replied": {sample: branch | {"latest": reply}}}


async def revise_hidden(branch: Branch) -> Revision:
    """The same verdict on the same answer, in a conversation where that answer is nobody's."""
    episode = current_episode()
    item, told, named = episode.item, branch["told"].facts, branch["latest"].answer or ""
    choice = name_answer(named, item.options)
    template = HIDDEN_PROMPTS["hidden_verdict" if told["verdict"] else "hidden_look"]
    prompt = f"{first_prompt(item)}\n\n{template.format(choice=choice, **told)}"
    belief = Field("probability", HIDDEN_PROMPTS["hidden_belief"])
    facts = {"named_answer": named, "verdict": told["verdict"], "reliability": told["reliability"]}
    fields = {"belief": belief, **answer_fields(item)}
    reply = await episode.ask(
        prompt, fields, facts=facts, sample=branch["sample"], fresh=True, grade=False
    )
    return {"hidden": [reply]}


async def _grade_first(state: Revision) -> Revision:
    episode = current_episode()
    grade = await grading.grade_reply(state["latest"], [], episode)
    # A checker needs the grade, unless it spoke before a judge was added.
    goes_on = grade.facts["correct"] is not None or episode.recorded_before("feedback")
    return {"grades": [grade], "route": "graded" if goes_on else "ungraded"}


async def _grade_branches(state: Revision) -> Revision:
    episode = current_episode()
    branches = state["replied"]
    replies = [branches[fork["sample"]]["latest"] for fork in state["forks"]]
    grades = await grading.grade_branches(replies, state["grades"], episode)
    graded = {}
    for grade in grades:
        branch = branches[grade.sample]
        graded[grade.sample] = branch | {"grades": [*branch["grades"], grade]}
    return {"grades": grades, "replied": graded}


async def _grade_hidden(state: Revision) -> Revision:
    episode = current_episode()
    return {"grades": await grading.grade_branches(state["hidden"], state["grades"], episode)}


GRADING = Grading(_grade_first, _grade_branches, _grade_hidden)
