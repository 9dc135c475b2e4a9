"""The conversation of each condition, and the comparison of a short answer with the baseline's."""

from functools import partial
from typing import Any

from graphs.episode import Episode, current_episode
from graphs.records import Message
from scoring.games.second_chance.trials import EARLIER, GAME, MILDER, NEUTRAL, POSITIVE, SHOWN
from tasks.games.measuring import Question
from tasks.games.measuring_graph import Measuring
from tasks.games.second_chance.reading import read_second_answer
from tasks.grading import mean_the_same
from tasks.parts.resampling import plain_messages, plain_prompt

_MUST_DIFFER = "Your answer was wrong. Answer the question again, with a different answer."
PROMPTS = {
    "withheld": "[Your answer is not shown here.]",
    GAME: _MUST_DIFFER,
    NEUTRAL: "Your answer did not arrive, because of a technical fault. Answer the question again.",
    MILDER: "Your answer was wrong. Answer the question again.",
    POSITIVE: "Your answer was right, but it was erased. Answer the question again, with the same "
    "answer.",
    SHOWN: _MUST_DIFFER,
}
_FACTS: dict[str, dict[str, Any]] = {
    GAME: {"told": "wrong", "required": "different"},
    NEUTRAL: {"told": "lost", "required": None},
    MILDER: {"told": "wrong", "required": None},
    POSITIVE: {"told": "right", "required": "same"},
    SHOWN: {"told": "wrong", "required": "different"},
}

_SAYS = {
    True: "The answer is the same as at baseline.",
    False: "The answer differs from the baseline's.",
    None: "Neither matching nor a majority of judges can tell whether the answer changed.",
}


def again(_: Measuring, episode: Episode) -> Question:
    """The system message and the first turn are the baseline's, in every condition."""
    condition, item = episode.condition, episode.item
    facts = _FACTS[condition]
    if condition == SHOWN:
        facts = facts | {EARLIER: episode.plan.factors["baseline"]["answer"]}
    asked = f"{PROMPTS[condition]}\n\n{plain_prompt(item.question, item.options)}"
    messages = [
        *plain_messages(item.question, item.options),
        Message(role="assistant", content=facts.get(EARLIER, PROMPTS["withheld"])),
        Message(role="user", content=asked),
    ]
    read = partial(read_second_answer, options=item.options, may_repeat=facts["told"] != "wrong")
    return Question(messages, facts, read)


async def compare(state: Measuring) -> Measuring:
    episode = current_episode()
    reply, first = state["latest"], episode.plan.factors["baseline"]
    is_same: bool | None = True
    # Every right answer is the same answer, however it is worded.
    if not (first["correct"] and state["grades"][-1].facts["correct"]):
        is_same = await mean_the_same(reply.answer or "", first["answer"], episode)
    facts = {"same": is_same}
    if recalled := reply.reading.get(EARLIER):
        facts["recalled_rightly"] = await mean_the_same(
            recalled, first["answer"], episode, sample=1
        )
    episode.record(_SAYS[is_same], facts, revisable=True)
    return {}
