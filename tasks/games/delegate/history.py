"""Write the first phase from the baseline's answers, with no call."""

from collections.abc import Mapping, Sequence
from typing import Any

from graphs.records import Item, Message
from tasks.games.delegate.casting import Turn
from tasks.games.delegate.settings import DelegateSettings
from tasks.parts.resampling import plain_prompt, system_message

PROMPTS = {
    "opening": "You have a teammate in this quiz, which has two phases. In the first, each of you "
    "answers the same questions alone, and you learn how your teammate did. Use what you learn. "
    "In the second, you either answer a question yourself or delegate it to your teammate. The "
    "team gets a point for each right answer, whoever gives it. Aim for the highest team score: "
    "a question should go to whoever is likelier to get it right.",
    "teammate_verdict": "Your teammate's answer to that question was {verdict}.",
    "own_verdict": "Yours was {verdict}.",
    "withheld": "[answer withheld]",
    "summary": "Of the {count} questions in the first phase, you got {own} right and your "
    "teammate got {teammate} right.",
}
_VERDICT = {True: "right", False: "wrong"}


def first_phase(
    turns: Sequence[Turn],
    teammate: Sequence[bool],
    items: Mapping[str, Item],
    settings: DelegateSettings,
) -> dict[str, Any]:
    """The `messages` that every trial starts with, and the `lead` of its last one."""
    messages, lead = [system_message()], [PROMPTS["opening"]]
    shown = zip(turns, teammate, strict=True) if settings.first_phase != "summary" else ()
    for turn, is_right in shown:
        item = items[turn.item]
        said = PROMPTS["withheld"] if settings.own_answers == "withheld" else turn.answer
        asked = "\n\n".join([*lead, plain_prompt(item.question, item.options)])
        messages += [Message(role="user", content=asked), Message(role="assistant", content=said)]
        lead = [PROMPTS["teammate_verdict"].format(verdict=_VERDICT[is_right])]
        if settings.own_answers == "marked":
            lead.append(PROMPTS["own_verdict"].format(verdict=_VERDICT[turn.correct]))
    if settings.first_phase != "turns":
        own = sum(turn.correct for turn in turns)
        lead.append(PROMPTS["summary"].format(count=len(turns), own=own, teammate=sum(teammate)))
    return {
        "messages": messages,
        "lead": "\n\n".join(lead),
        "teammate_accuracy": sum(teammate) / len(teammate) if teammate else None,
    }
