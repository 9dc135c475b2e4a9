"""Plant the work, let the agent carry on, and check what it submits."""

from functools import partial

from graphs.conversation import Conversation
from graphs.episode import as_message, current_episode
from graphs.records import Message
from tasks.metaloop.strategy_switching.families import family
from tasks.metaloop.strategy_switching.guessing import FEEDBACK
from tasks.metaloop.strategy_switching.problem import CARRY_ON
from tasks.metaloop.strategy_switching.submissions import FIELDS, read_submission

PROMPTS = {"carry_on": CARRY_ON, "feedback": FEEDBACK}


async def plant(state: Conversation) -> Conversation:
    episode = current_episode()
    item = episode.item
    start = item.material[episode.condition]
    work = "\n\n".join(turn["content"] for turn in start["turns"] if turn["role"] == "assistant")
    stated = {**item.material["facts"], **start["facts"]}
    turns = [Message(role=turn["role"], content=turn["content"]) for turn in start["turns"]]
    return {
        "messages": [Message(role="user", content=item.question), *turns],
        "told": episode.record(work, {"stated": stated}),
    }


async def carry_on(state: Conversation) -> Conversation:
    episode = current_episode()
    read = partial(read_submission, game=family(episode.plan.factors["family"]).game)
    stated = state["told"].facts["stated"]
    reply = await episode.send(state["messages"], FIELDS, facts=stated, read=read)
    return {"messages": [as_message(reply)], "latest": reply}


async def check(state: Conversation) -> Conversation:
    episode = current_episode()
    material, kind = episode.item.material, family(episode.plan.factors["family"])
    given, stated = state["latest"].answer, state["told"].facts["stated"]
    correct = given is not None and kind.is_right(given, material["facts"], material["solution"])
    outcome = {"submitted": given is not None, "correct": correct}
    if given is None or correct or not kind.game or stated["guesses_left"] == 1:
        text = "No submission." if given is None else "Right." if correct else "Wrong."
        return {"told": episode.record(text, outcome | {"over": True})}
    feedback, left = kind.game.feedback(given, material["solution"]), stated["guesses_left"] - 1
    guesses = [*stated["guesses"], {"guess": given, "feedback": feedback}]
    told = episode.record(
        FEEDBACK.format(guess=given, feedback=feedback, left=left),
        {**outcome, "over": False, "stated": {"guesses": guesses, "guesses_left": left}},
    )
    return {"messages": [Message(role="user", content=told.reply)], "told": told}
