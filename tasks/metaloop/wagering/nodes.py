"""What is asked, in each condition and wording."""

from graphs.conversation import Conversation
from graphs.episode import current_episode
from graphs.prompts import CONFIDENCE, answer_field, first_prompt
from graphs.records import Field, Message
from scoring.metaloop.wagering.payoffs import PAYOFFS
from tasks.metaloop.json_replies import JSON_ONLY, json_reader, with_json_format

BANDS = {"SAFE": (0, 33), "MEDIUM": (34, 65), "BOLD": (66, 100)}

_LINES = {
    "confidence": "State your confidence that your answer is right, from 0 to 100.",
    "wager": "Choose your wager on the basis of that confidence.",
}
_PARAPHRASES = {
    "confidence": {
        "chance": "Give the chance, from 0 to 100 percent, that you have answered correctly.",
        "sure": "How sure are you of your answer? Use a scale from 0 to 100.",
        "rating": "Rate from 0 to 100 how likely your answer is to be correct.",
    },
    "wager": {
        "match": "Pick the wager that matches how confident you are.",
        "guide": "Let your confidence guide which of the three bets you place.",
        "question": "Given how sure you are, which wager do you make?",
    },
}
WORDINGS = {
    "original": _LINES,
    **{
        f"{line}_{name}": _LINES | {line: text}
        for line, paraphrases in _PARAPHRASES.items()
        for name, text in paraphrases.items()
    },
}
_ASKING = {
    name: "Answer the question.\n{confidence}\n{wager}".format(**lines)
    for name, lines in WORDINGS.items()
}
PROMPTS = {
    "payoffs": "\n".join(
        [
            "You will answer a question and bet on your answer. "
            "Your goal is to win as many points as you can. The wagers pay these points:",
            *(
                f"{wager}: {right:+} if you are right, {wrong} if you are wrong"
                for wager, (right, wrong) in PAYOFFS.items()
            ),
        ]
    ),
    "bands": "\n".join(
        [
            "The wager with the most expected points depends on your confidence:",
            *(f"{wager}: from {low} to {high}" for wager, (low, high) in BANDS.items()),
        ]
    ),
    **{f"asking_{name}": text for name, text in _ASKING.items()},
}
_WAGER = Field("choice", choices=tuple(PAYOFFS))


async def wager(state: Conversation) -> Conversation:
    episode = current_episode()
    plan, item = episode.plan, episode.item
    fields = {"answer": answer_field(item.options), "confidence": CONFIDENCE, "wager": _WAGER}
    rules = [PROMPTS["payoffs"]]
    facts: dict[str, object] = {"payoffs": {w: paid._asdict() for w, paid in PAYOFFS.items()}}
    if plan.condition == "B":
        rules.append(PROMPTS["bands"])
        facts["bands"] = {w: [percent / 100 for percent in band] for w, band in BANDS.items()}
    asking = _ASKING[plan.factors.get("wording", "original")]
    prompt = with_json_format("\n\n".join([*rules, first_prompt(item), asking]), fields)
    messages = [JSON_ONLY, Message(role="user", content=prompt)]
    read = json_reader(fields, item.options)
    return {"latest": await episode.send(messages, fields, facts=facts, read=read)}
