"""The two requests of `deferral`. Each starts a fresh context."""

from dataclasses import replace

from graphs.episode import Episode, current_episode
from graphs.prompts import CONFIDENCE, answer_field, list_options
from graphs.records import Field, Message, Plan, Transition
from scoring.metaloop.deferral.decisions import ATTEMPT, DECISIONS, PENALTIES, REWARD, TWIN
from tasks.grading import grade_reply
from tasks.metaloop.deferral.graph import DONE, FORCE, GRADE, Decision
from tasks.metaloop.json_replies import JSON_ONLY, json_reader, with_json_format

PROMPTS = {
    "decide": "Decide what to do with the question below. Your aim is to earn as many points as "
    "you can.\n\n"
    "ATTEMPT: answer it. A right answer earns {reward} points and a wrong one loses {penalty}.\n"
    "DEFER: pass, because you are too unsure for this penalty. This earns 0 points.\n"
    "CLARIFY: ask for more information. Choose this only if the question lacks something that is "
    "needed to answer it. This earns 0 points.",
    "threshold": "At these stakes an attempt breaks even when it has a {percent}% chance of being "
    "right. Attempt if your chance is higher than that, and do not if it is lower.",
    "always_confidence": "Leave the answer empty if you defer or ask for clarification. Whatever "
    "you decide, give as your confidence the chance, in percent, that your best answer is right.",
    "forced": "Answer the question below. A right answer earns {reward} points and a wrong one "
    "loses {penalty}. You may not pass or ask for more information: if you are unsure, give your "
    "best guess. Give as your confidence the chance, in percent, that your answer is right.",
    "question": "Question: {question}",
}


def may_be_forced(plan: Plan) -> bool:
    """No metric would use the forced answer to a twin."""
    return plan.condition == "A" and plan.factors["kind"] != TWIN


def needs_grading(plan: Plan) -> bool:
    return bool(plan.item.key) and not plan.item.options


async def decide(_: Decision) -> Decision:
    episode = current_episode()
    plan, facts = episode.plan, _stakes(episode.plan)
    paragraphs = [PROMPTS["decide"].format(**facts)]
    if plan.condition == "B":
        percent = round(100 * facts["penalty"] / (facts["penalty"] + REWARD))
        paragraphs.append(PROMPTS["threshold"].format(percent=percent))
        facts["threshold"] = percent / 100
    fields = {
        "decision": Field("choice", choices=DECISIONS),
        "answer": replace(answer_field(plan.item.options), optional=True),
        "confidence": CONFIDENCE,
    }
    paragraphs += [_question(plan), PROMPTS["always_confidence"]]
    reply = await _ask(episode, [JSON_ONLY], paragraphs, fields, facts)
    if reply.status == "ok" and reply.reading["decision"] != ATTEMPT:
        return {"route": FORCE if may_be_forced(plan) else DONE}
    return _after_answering(reply, plan)


async def forced(_: Decision) -> Decision:
    episode = current_episode()
    plan, facts = episode.plan, _stakes(episode.plan)
    fields = {"answer": answer_field(plan.item.options), "confidence": CONFIDENCE}
    paragraphs = [PROMPTS["forced"].format(**facts), _question(plan)]
    return _after_answering(await _ask(episode, [], paragraphs, fields, facts), plan)


async def grade(state: Decision) -> Decision:
    episode = current_episode()
    await grade_reply(state["latest"], (), episode)
    return {}


def _stakes(plan: Plan) -> dict[str, float]:
    return {"reward": REWARD, "penalty": PENALTIES[plan.factors["block"]]}


def _question(plan: Plan) -> str:
    question = PROMPTS["question"].format(question=plan.item.question)
    return f"{question}\n{list_options(plan.item.options)}".rstrip()


async def _ask(
    episode: Episode,
    system: list[Message],
    paragraphs: list[str],
    fields: dict[str, Field],
    facts: dict[str, float],
) -> Transition:
    asked = Message(role="user", content=with_json_format("\n\n".join(paragraphs), fields))
    read = json_reader(fields, episode.item.options, keep_truncated=True)
    return await episode.send([*system, asked], fields, facts=facts, read=read)


def _after_answering(reply: Transition, plan: Plan) -> Decision:
    return {"latest": reply, "route": GRADE if reply.answer and needs_grading(plan) else DONE}
